// Conditions on filter columns, and how they are decided for an entry and for a row.
#pragma once

#include "tree/page/region.h"

namespace metricdb {

// The column's tag is one of `values`, which are sorted.
struct TagFilter {
  size_t column;
  std::span<const Tag> values;
};

// Which of the rows beneath an entry may pass.
enum class TagMatch : uint8_t { kNone, kSome, kAll };

TagMatch match_entry(std::span<const TagFilter> filters, const Entry& entry);

// The row's page is pinned during the call.
bool matches_row(std::span<const TagFilter> filters, const Row& row);

}  // namespace metricdb
