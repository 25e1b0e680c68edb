// The stored form of a pivot sketch: this header, and then for each pivot and each control key a
// PivotEntry, the key, and its control_value() distance to every one of these keys. Measuring those
// again shows whether a user has changed the distance function.
#pragma once

#include <algorithm>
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
  uint8_t code_bytes;  // of one distance. 1: an integer, capped at 255; 4: a float
  uint8_t whole;       // every distance is an integer
  uint8_t expensive;   // see Sketch::has_expensive_distances()
  uint8_t controls;    // keys that are stored only for their distances
};
static_assert(sizeof(PivotHeader) == 48);

// Finite, so that differences are numbers.
inline float control_value(double distance) {
  return static_cast<float>(std::min<double>(distance, std::numeric_limits<float>::max()));
}

struct PivotEntry {
  // In `key_bytes`: no row has this key any more, so neither it nor its distances follow. A dropped
  // pivot's column of the codes is unused.
  static constexpr uint32_t kDropped = UINT32_MAX;

  uint32_t key_bytes;
  float origin;  // the distance that is 0 in this pivot's coordinate of a Position
};

}  // namespace metricdb
