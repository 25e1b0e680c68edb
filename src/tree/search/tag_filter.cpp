#include "tree/search/tag_filter.h"

namespace metricdb {

TagMatch match_entry(std::span<const TagFilter> filters, const Entry& entry) {
  TagMatch match = TagMatch::kAll;
  for (const TagFilter& filter : filters) {
    const TagRange range = entry.tags[filter.column];
    const auto least = std::ranges::lower_bound(filter.values, range.low);
    if (least == filter.values.end() || *least > range.high) return TagMatch::kNone;
    if (range.low != range.high) match = TagMatch::kSome;
  }
  return match;
}

bool matches_row(std::span<const TagFilter> filters, const Row& row) {
  return std::ranges::all_of(filters, [&](const TagFilter& filter) {
    return std::ranges::binary_search(filter.values, row.tag(filter.column));
  });
}

}  // namespace metricdb
