// Learns from exact searches for the index's own keys which shortcuts would lose which neighbours.
//
// Each such search is a trial. For some of its neighbours, it notes how patient a search must be to
// reach them, and at what share of the limit each of the first levels would still keep them. That
// is counted in histograms, for several sizes of search. recall.h turns them into shortcuts.
#pragma once

#include "tree/search/query.h"

namespace metricdb {

// Searches for so many rows are calibrated.
inline constexpr std::array<size_t, Calibration::kSizes> kCalibratedRows{1,   3,   10,  30,
                                                                         100, 300, 1000};
// What a trial adds to each histogram.
inline constexpr size_t kNeighboursPerTrial = 10;

// A bucket for each of a size's histograms: the levels' shares, then patience. A neighbour is lost
// if a shortcut is set to an earlier bucket than its own. The last bucket is no shortcut at all.
using Buckets = std::array<size_t, Calibration::kShortcuts>;
inline constexpr size_t kLastBucket = Calibration::kBuckets - 1;
static_assert(Calibration::kShortcuts == Shortcuts::kLevels + 1);

Shortcuts shortcuts_in(const Buckets& buckets);

// The complete calibration for the index as `meta` describes it, or null if there is none and none
// can be made now. It lasts until the model changes or a quarter of the rows are new.
//
// Missing trials are run a few at a time, so that being cancelled loses little. They use only the
// query's `recall`, and whether it has a filter `before_measuring`.
const Calibration* calibrate(const Index& index, const Meta& meta, const Query& query);

}  // namespace metricdb
