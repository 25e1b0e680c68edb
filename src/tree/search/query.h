// What a search is asked, and what it reports of its work.
#pragma once

#include "tree/search/row_set.h"
#include "tree/search/shortcuts.h"
#include "tree/search/tag_filter.h"

namespace metricdb {

// A test of a row that only the caller can make, such as whether it is visible. No page of the
// index is pinned during the call. It may throw, after which the Search must be dropped.
class RowFilter {
 public:
  virtual bool passes(RowId id) = 0;

 protected:
  ~RowFilter() = default;
};

// Watches a search, and may throw to abandon it.
class SearchMonitor {
 public:
  // Called after each region, with SearchStats up to date. `share_done` is the share of this walk's
  // rows that have been visited, among those not yet ruled out. While SearchStats::rows_missing is
  // above 0 only a radius rules rows out, so the walk may end much sooner than the share suggests.
  virtual void on_progress(double share_done) = 0;

 protected:
  ~SearchMonitor() = default;
};

// Lets the first batch of an ordered search be approximate; see recall.h. That batch is then in
// order and as long as the exact one, but may lack some of the nearest rows. Later batches do not
// bring those, so a caller that needs more rows should search again, exactly.
struct RecallGoal {
  double wanted = 1;
  // The rows that a calibration may use: the visible ones, whatever the query's conditions. Without
  // it, the search runs no calibration, and is exact unless the index has one.
  RowFilter* visible = nullptr;
  bool may_write = false;  // a new calibration to the index
};

struct Query {
  // Without a key, or with one of the wrong shape, every row that passes the filters is returned.
  std::optional<Bytes> key;
  std::optional<double> radius;
  std::optional<double> beyond;  // rows at a smaller distance are left out
  bool nan_in_range = false;
  bool wants_null_keys = true;

  bool ordered = false;
  bool nan_and_null_first = false;
  size_t expected_rows = 0;  // the size of the first batch; 0 if unknown
  // Limits the memory of an ordered search; see Search::batch_rows_within(). At least 1.
  size_t max_batch_rows = size_t{1} << 24;
  RecallGoal recall;

  // These two rule out rows before they are measured, and where it pays, before deeper levels are
  // read.
  std::span<const TagFilter> filters;
  const RowSet* only_rows = nullptr;

  // Every returned row has passed this. It is asked only about rows that would otherwise join the
  // batch, and may be asked about a row again in a later walk.
  RowFilter* row_filter = nullptr;
  // Asked about a row before its distance is computed, for distances that must not see dead rows.
  RowFilter* before_measuring = nullptr;
  // A cheaper stand-in for `row_filter` that may rarely pass a row in error, as the visibility map
  // does. An ordered search then asks `row_filter` only about the finished batch.
  RowFilter* quick_filter = nullptr;

  SearchMonitor* monitor = nullptr;
};

// A rule that removes a subtree is credited with its rows as of their last rewrite.
struct SearchStats {
  uint64_t distance_calls = 0;
  uint64_t code_bytes_read = 0;
  uint64_t regions_visited = 0;
  uint64_t rows_sifted = 0;
  uint64_t pruned_by_filter = 0;  // by filter columns and Query::only_rows
  uint64_t pruned_by_box = 0;
  uint64_t pruned_by_parent_distance = 0;
  uint64_t pruned_by_covering_radius = 0;
  uint64_t pruned_by_hyperplane = 0;
  std::array<uint64_t, kMaxLevels> pruned_by_level{};  // in the order applied
  size_t levels = 0;
  uint64_t restarts = 0;

  uint64_t row_filter_calls = 0;  // of all the query's RowFilters
  uint64_t row_filter_rejections = 0;
  uint64_t walks = 0;
  bool approximate = false;  // whether it has taken a shortcut
  size_t rows_missing = 0;   // until the batch of an ordered search is full
};

// Asks a filter, if there is one, and counts the call.
inline bool passes(RowFilter* filter, RowId id, SearchStats& stats) {
  if (filter == nullptr) return true;
  ++stats.row_filter_calls;
  if (filter->passes(id)) return true;
  ++stats.row_filter_rejections;
  return false;
}

}  // namespace metricdb
