// Probabilistic search: how many of the nearest regions to visit for a given mean recall.
//
// The index learns this from exact searches for a sample of its own keys, noting in which visit
// each true neighbour turns up. It keeps the result until its contents have changed by a quarter.
#pragma once

#include "tree/index.h"

namespace metricdb {

// Where a standby, which cannot store a calibration, keeps its latest.
struct CalibrationMemo {
  uint64_t identity = 0;
  Calibration calibration;
};

// The value for Query::max_regions in a search for `rows` rows, calibrating first if need be.
// Without `memo` the calibration is stored in the index. Returns 0, for an exact search, where the
// sample cannot vouch for such a recall or so many rows, and while someone else calibrates.
size_t regions_for_recall(const Index& index, size_t rows, double recall, CalibrationMemo* memo);

}  // namespace metricdb
