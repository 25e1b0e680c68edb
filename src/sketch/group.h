// Moves one row's level between a code and its lane of a column-major group. See Level.
#pragma once

#include <algorithm>
#include <cstring>

#include "sketch/sketch.h"

namespace metricdb {

inline size_t group_bytes(Level level) { return kGroupRows * level.width; }

// Calls copy(offset in the group, offset in the level, bytes) for each column of a lane.
template <class Copy>
void for_each_column(Level level, size_t lane, Copy copy) {
  size_t at = 0;
  // The usual unit has a loop of its own, in which the size of the copy is a constant.
  if (level.unit == 4) {
    for (; at + 4 <= level.width; at += 4) copy(at * kGroupRows + lane * 4, at, 4);
  }
  for (; at < level.width; at += level.unit) {
    const size_t bytes = std::min<size_t>(level.unit, level.width - at);
    copy(at * kGroupRows + lane * bytes, at, bytes);
  }
}

inline void put_lane(Level level, uint8_t* group, size_t lane, const uint8_t* code) {
  for_each_column(level, lane, [&](size_t in_group, size_t in_code, size_t bytes) {
    std::memcpy(group + in_group, code + in_code, bytes);
  });
}

inline void get_lane(Level level, const uint8_t* group, size_t lane, uint8_t* code) {
  for_each_column(level, lane, [&](size_t in_group, size_t in_code, size_t bytes) {
    std::memcpy(code + in_code, group + in_group, bytes);
  });
}

}  // namespace metricdb
