// Conditions on filter columns, and how they are decided for an entry and for a region's rows.
#pragma once

#include "tree/page/region.h"

namespace metricdb {

// A condition on one of a row's tags. It has either ranges or label sets; with neither, no row
// passes.
struct TagFilter {
  size_t column;
  std::span<const TagRange> ranges;  // the tag lies in one; they are sorted and do not overlap
  std::span<const Tag> label_sets;   // the tag has all the bits of one
};

// Which of some rows pass.
enum class TagMatch : uint8_t { kNone, kSome, kAll };

// kSome also stands for "unknown".
TagMatch match_entry(std::span<const TagFilter> filters, const Entry& entry);

// Removes from `slots` exactly the rows that fail a filter. Most are decided by the tag page.
void filter_region(PageStore& store, const RegionLayout& layout, const RegionInfo& region,
                   std::span<const TagFilter> filters, SlotSet& slots);

}  // namespace metricdb
