// Writes a region's pages.
#pragma once

#include "tree/page/region.h"

namespace metricdb {

// Whether a new region keeps room on its code pages for a tail. Only inserts spend the space.
enum class Growth { kUnknown, kExpected };

// Writes a new, unlinked region of rows whose weights sum to at most 1, and returns its head. It
// takes over the blob of `heir_of` if that is given; otherwise the rows need their keys.
PageRef create_region(const Index& index, Writer& writer, const RegionLayout& layout,
                      std::span<Row> rows, bool has_centre, const RegionInfo* heir_of,
                      Growth growth);

// Adds a row to the tail of a region that has room. It counts once the head is written, last.
void append_to_region(const Index& index, Writer& writer, const RegionLayout& layout, BlockId block,
                      RegionHead& head, Row row);

}  // namespace metricdb
