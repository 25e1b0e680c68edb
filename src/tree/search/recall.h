// Probabilistic search: which shortcuts a search may take and keep a given mean recall.
//
// The index learns this from exact searches for a sample of its own keys. For each true neighbour
// it notes how patient a search must be to reach it, and at what share of the limit each of the
// first levels would still have kept it. The shortcuts then divide the losses that the recall
// allows. The calibration is kept until a quarter of the rows are new.
#pragma once

#include "tree/search/query.h"

namespace metricdb {

// For a search for `rows` rows. Returns nothing where the sample cannot vouch for such a recall or
// so many rows.
//
// `own` is the caller's copy of this index's calibration. That is first completed if need be, a few
// trials at a time, so that being cancelled loses little. If `may_write`, it is shared through the
// metapage whenever no writer is in the way.
std::optional<Shortcuts> shortcuts_for_recall(const Index& index, size_t rows, double recall,
                                              Calibration& own, bool may_write);

}  // namespace metricdb
