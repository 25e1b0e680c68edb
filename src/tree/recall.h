// Probabilistic search: how many of the nearest regions to visit for a given mean recall.
//
// The index learns this from exact searches for a sample of its own keys, noting in which visit
// each true neighbour turns up. It keeps the result until a quarter of its rows are new.
#pragma once

#include "tree/index.h"

namespace metricdb {

// The value for Query::max_regions in a search for `rows` rows. It is 0, for an exact search, where
// the sample cannot vouch for such a recall or so many rows.
//
// `own` is the caller's copy of this index's calibration. That is first completed if need be, a few
// trials at a time, so that being cancelled loses little. If `may_write`, it is shared through the
// metapage whenever no writer is in the way.
size_t regions_for_recall(const Index& index, size_t rows, double recall, Calibration& own,
                          bool may_write);

}  // namespace metricdb
