// SIMD kernels that compute lower bounds from distances to pivots. ../README.md says why the bounds
// hold.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// A row whose stored distance to pivot p is c is at least max(low[p] - c, c * shrink - high[p])
// from the query. The values are rounded so that this holds in float arithmetic.
struct PivotQuery {
  bool byte_codes;    // otherwise floats
  bool whole;         // distances are integers, so a bound may be rounded up
  float shrink;       // allows for the relaxation and for relative rounding error
  const float* low;   // for each pivot, the query's distance, lowered by the same and by the slack
  const float* high;  // the query's distance, raised by the slack
  float limit;
};

// A box's first half has the least distance of any row to each leading pivot, and its second half
// the greatest. One pivot's pair of distances is a ring.
inline constexpr size_t kHalfBoxBytes = sizeof(Box) / 2;

// As Sieve::sift(), for a level that holds `pivots` pivots, from `first` on.
size_t sift_pivots(const PivotQuery& query, size_t first, size_t pivots, const uint8_t* groups,
                   size_t count, GroupMask* alive, GroupState* states);

// As Sieve::bound_boxes(). The query's arrays must cover all the pivots that a box can hold.
void bound_pivot_boxes(const PivotQuery& query, const uint8_t* boxes, size_t stride, size_t count,
                       float* bounds);

}  // namespace metricdb
