// The kernels of a search: one level over groups of rows, and the first level over boxes.
#pragma once

#include "sketch/beyond/code.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

inline constexpr size_t kColumnStride = kGroupRows * kColumnBytes;
// How many groups the kernel takes at a time.
inline constexpr size_t kMostGroups = 64;

// A query's gap to cell c of one coordinate is max(0, c * slope - high, low - c * slope).
template <class Number>
struct Aim {
  Number slope;
  Number low;
  Number high;
};

// The aims of two coordinates, in a level's unit: those at one place in the two halves of a column.
// Here the slope is that of the whole range rather than of one cell.
using PairAim = Aim<std::array<uint16_t, 2>>;

struct LevelScan {
  Term term;
  unsigned bits;
  size_t width;                      // in columns, with the trailer
  std::span<const uint8_t> columns;  // those to read, without the trailer
  const PairAim* aims;               // 16 / bits for each of them
  float unit;
  Aim<float> rest;
  float outside;  // added to the error of a clamped row
  float reach;    // a row is dropped if the norm of its gaps, less its error, exceeds this
  bool first;
  bool last;  // the states' bounds become those norms less errors
  PrefetchQueue* prefetches = nullptr;
};

// Returns how many groups had a live row.
size_t scan_level(const LevelScan& scan, const uint8_t* groups, size_t count, GroupMask* alive,
                  GroupState* states);

using RectangleAim = Aim<std::array<float, Rectangle::kLanes>>;

// The norm of the gaps to each rectangle.
void scan_rectangles(Term term, const RectangleAim& aim, const uint8_t* rectangles, size_t stride,
                     size_t count, float* norms);

}  // namespace metricdb::beyond
