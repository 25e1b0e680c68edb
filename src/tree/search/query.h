// What a search is asked, and what it reports of its work.
#pragma once

#include "base/rounding.h"
#include "tree/page/index.h"

namespace metricdb {

// The column's tag is one of `values`, which are sorted.
struct TagFilter {
  size_t column;
  std::span<const Tag> values;
};

// Tells rows that the caller would discard.
class RowFilter {
 public:
  virtual bool is_wanted(RowId id) = 0;
  // Quicker, but may rarely say yes in error.
  virtual bool seems_wanted(RowId id) = 0;

 protected:
  ~RowFilter() = default;
};

// How an inexact search saves work, once it has enough rows.
struct Shortcuts {
  static constexpr size_t kLevels = 5;

  // It stops once Batch::patience_used() is greater.
  double patience = kInfinity;
  // The first levels see only part of a distance, and so prune at these shares of the limit.
  std::array<double, kLevels> shares{1, 1, 1, 1, 1};
};

struct Query {
  // Without a key, or with one of the wrong shape, every row that passes the filters is returned.
  std::optional<Bytes> key;
  std::optional<double> radius;
  bool nan_in_range = false;
  bool wants_null_keys = true;
  bool ordered = false;
  bool nan_and_null_first = false;
  size_t expected_rows = 0;  // 0 if unknown
  // For the first batch, whose rows are then in order but not certainly the nearest. It needs a
  // screen, so that the first batch is the only one.
  std::optional<Shortcuts> shortcuts;
  std::span<const TagFilter> filters;
  RowFilter* screen = nullptr;
  bool screens_first = false;  // before measuring a row, and not only if it is near enough
};

// A rule that removes a subtree is credited with its rows as of their last rewrite.
struct SearchStats {
  uint64_t distance_calls = 0;
  uint64_t code_bytes_read = 0;
  uint64_t regions_visited = 0;
  uint64_t rows_sifted = 0;
  uint64_t pruned_by_filter = 0;
  uint64_t pruned_by_box = 0;
  uint64_t pruned_by_parent_distance = 0;
  uint64_t pruned_by_covering_radius = 0;
  uint64_t pruned_by_hyperplane = 0;
  std::array<uint64_t, kMaxLevels> pruned_by_level{};  // in the order applied
  size_t levels = 0;
  uint64_t restarts = 0;
};

}  // namespace metricdb
