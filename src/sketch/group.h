// Copies one level of one row between its code, where the bytes are contiguous, and a group, where
// they are stored column by column; see Level. A row's place in its group is its lane.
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
  // Four-byte columns are the usual case. A separate loop lets the compiler inline the copy.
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
