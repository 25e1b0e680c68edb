// The stored form of a pivot sketch: this header, then a PivotEntry and a key for each pivot and
// each control key.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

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
  uint8_t controls;   // keys that are stored only for their ControlDistances
};
static_assert(sizeof(PivotHeader) == 48);

// A distance to another of the model's keys. Measuring it again shows whether a user has changed
// the distance function.
struct ControlDistance {
  uint32_t to;
  float distance;
};

// Finite, so that differences are numbers.
inline float control_value(double distance) {
  return static_cast<float>(std::min<double>(distance, std::numeric_limits<float>::max()));
}

struct PivotEntry {
  uint32_t key_bytes;
  float origin;                             // the distance at which its coordinate starts
  std::array<ControlDistance, 2> controls;  // to the nearest key and to the farthest
};

}  // namespace metricdb
