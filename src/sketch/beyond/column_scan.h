// The SIMD kernels of a search: one applies a level to groups of rows, and one bounds boxes.
#pragma once

#include "sketch/beyond/code.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

inline constexpr size_t kColumnStride = kGroupRows * kColumnBytes;
// How many groups one call of the kernel takes, which sizes its arrays on the stack.
inline constexpr size_t kMaxScanGroups = 64;

// Give the gap between the query and cell c of one coordinate:
//   max(0, c * slope - high, low - c * slope)
template <class Number>
struct GapCoefficients {
  Number slope;
  Number low;
  Number high;
};

// The coefficients of the two coordinates that share a 32-bit lane: those at the same bits of a
// column's two halves. They are integers in LevelScan::unit, and `slope` is per whole range rather
// than per cell.
using PairCoefficients = GapCoefficients<std::array<uint16_t, 2>>;

// What the kernel needs to apply one level for one query.
struct LevelScan {
  Term term;
  unsigned bits;                         // of a cell number
  size_t width;                          // in columns, including the trailer
  std::span<const uint8_t> columns;      // the columns of cells that this query reads
  const PairCoefficients* coefficients;  // 16 / bits for each of those columns
  float unit;                            // the size of 1 in the integer coefficients
  GapCoefficients<float> residual;
  float outside;    // added to the error of a clamped row
  float threshold;  // rules out a row whose norm of gaps, minus its error, is greater
  bool first;       // the states are uninitialised
  bool last;        // store each row's norm minus its error in GroupState::bound
  PrefetchQueue* prefetches = nullptr;
};

// Clears the bits in `alive` of the rows that it rules out. Returns how many groups it read.
size_t scan_level(const LevelScan& scan, const uint8_t* groups, size_t count, GroupMask* alive,
                  GroupState* states);

using RectangleCoefficients = GapCoefficients<std::array<float, Rectangle::kLanes>>;

// Writes the norm of the gaps between the query and each rectangle.
void scan_rectangles(Term term, const RectangleCoefficients& coefficients,
                     const uint8_t* rectangles, size_t stride, size_t count, float* norms);

}  // namespace metricdb::beyond
