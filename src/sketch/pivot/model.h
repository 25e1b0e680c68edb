// The stored form of a pivot sketch: this header, then for each pivot a PivotEntry and its key.
#pragma once

#include <cstdint>

#include "metric/triangle.h"

namespace metricdb {

inline constexpr size_t kMaxPivots = 256;

struct PivotHeader {
  Triangle triangle;
  double scale;  // the greatest finite distance in the sample
  double span;   // the range of distances that a Position's coordinate covers
  uint32_t pivots;
  uint8_t code_bytes;  // 1: whole distances, with 255 for any greater; 4: floats
  uint8_t whole;
  uint8_t expensive;  // whether the tree is to use the triangle too
  uint8_t unused;
};
static_assert(sizeof(PivotHeader) == 48);

struct PivotEntry {
  uint32_t key_bytes;
  float origin;  // the distance at which its coordinate starts
};

}  // namespace metricdb
