// Writes a region's pages.
#pragma once

#include "tree/page/region.h"

namespace metricdb {

// Whether inserts into a new region are expected, so that it reserves room on its code pages.
enum class Growth { kUnknown, kExpected };

// Writes a new, unlinked region of rows whose weights sum to at most 1, and returns its head. It
// takes over the blob of `blob_of` if that is given; otherwise the rows need their keys.
PageRef create_region(const Index& index, Writer& writer, const RegionLayout& layout,
                      std::span<Row> rows, bool has_centre, const RegionInfo* blob_of,
                      Growth growth);

// Adds a row to the tail of a region that has room. Writing the head, which comes last, commits it.
void append_to_region(const Index& index, Writer& writer, const RegionLayout& layout, BlockId block,
                      RegionHead& head, Row row);

}  // namespace metricdb
