// Bounds from distances to pivots. README.md says why they hold.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// A row that is coded as c from pivot p is at least max(low[p] - c, c * shrink - high[p]) from the
// query. The values are rounded so that this holds in float arithmetic.
struct PivotQuery {
  bool byte_codes;  // otherwise floats
  bool whole;       // distances are integers, so a bound may be rounded up
  float shrink;
  const float* low;
  const float* high;
  float limit;
};

// A box is the least codes for as many pivots as half of it holds, then the greatest.
inline constexpr size_t kRingBytes = sizeof(Box) / 2;

// As Sieve::sift(), for a level that holds `pivots` pivots, from `first` on.
size_t sift_pivots(const PivotQuery& query, size_t first, size_t pivots, const uint8_t* groups,
                   size_t count, GroupMask* alive, GroupState* states);

// As Sieve::bound_boxes(). The query's arrays must cover all the pivots that a box can hold.
void bound_pivot_boxes(const PivotQuery& query, const uint8_t* boxes, size_t stride, size_t count,
                       float* bounds);

}  // namespace metricdb
