// Decides which tags the tree groups rows by.
//
// Grouping by a tenant lets a search for one tenant skip the others' regions. Grouping by a serial
// number would leave nothing to cluster by key, and every other search would read the whole index.
// Both are integers, so only the number of distinct values tells them apart. The metapage keeps an
// estimate of it. The choice affects speed alone, and may change as the index grows.
#pragma once

#include <bitset>

#include "tree/page/region.h"

namespace metricdb {

using TagColumns = std::bitset<kMaxTags>;

// The columns that rows are grouped by now. Lower ones come first.
TagColumns grouping_columns(const Index& index, const Meta& meta);

// Adds a row's tags to the estimates. Counting a row again changes nothing.
void count_tags(const Index& index, const Row& row, TagCounts& counts);
void merge_counts(const TagCounts& from, TagCounts& into);

// Makes the choice for a build of `rows` rows, from Meta::tag_counts.
void choose_grouping(const Index& index, uint64_t rows, Meta& meta);
// Revises it once inserts have brought the index to about `rows` rows.
void revise_grouping(const Index& index, uint64_t rows, Meta& meta);

// How far apart two ranges are in each of `columns`; 0 where they overlap.
using TagGaps = std::array<Tag, kMaxFilterColumns>;
TagGaps tag_gaps(const TagRanges& a, const TagRanges& b, TagColumns columns);

}  // namespace metricdb
