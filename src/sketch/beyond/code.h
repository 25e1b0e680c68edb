// The byte layout of a code's levels, and of a box.
//
// A level is a series of four-byte columns. All but the last hold cell numbers, packed from the
// lowest bit up. The last is the Trailer.
#pragma once

#include <array>
#include <bit>
#include <cmath>

#include "base/bytes.h"
#include "base/rounding.h"
#include "sketch/sketch.h"

namespace metricdb::beyond {

inline constexpr size_t kColumnBytes = 4;
inline constexpr size_t kColumnBits = 32;
inline constexpr unsigned kResidualBits = 16;

inline void put_cell(uint8_t* level, size_t index, unsigned bits, uint32_t cell) {
  uint8_t* column = level + index * bits / kColumnBits * kColumnBytes;
  store(column, load<uint32_t>(column) | cell << index * bits % kColumnBits);
}

inline uint32_t get_cell(const uint8_t* level, size_t index, unsigned bits) {
  const uint8_t* column = level + index * bits / kColumnBits * kColumnBytes;
  return load<uint32_t>(column) >> index * bits % kColumnBits & ((1U << bits) - 1);
}

// A row's quantisation error, as the upper 16 bits of a float. The magnitude bounds the distance
// between the row and the point that its code describes, and is infinite for a row that has no
// bound. The sign bit is set if the code describes the row after clamping it to the trained ranges.
struct ErrorCode {
  static constexpr uint16_t kClampedBit = 0x8000;
  static constexpr uint16_t kInfinite = 0x7f80;

  static ErrorCode of(double error, bool clamped) {
    if (!(error < 0x1p100)) return {kInfinite};
    // Rounds up. The margin covers rounding in the sums that measured the error and that will use
    // it.
    const uint32_t size = (std::bit_cast<uint32_t>(round_up(error * (1 + 0x1p-16))) + 0xffff) >> 16;
    return {static_cast<uint16_t>(size | (clamped ? kClampedBit : 0))};
  }

  uint16_t size_bits() const { return bits & ~kClampedBit; }
  float size() const { return std::bit_cast<float>(uint32_t{size_bits()} << 16); }
  bool clamped() const { return (bits & kClampedBit) != 0; }

  // The greater error, marked as clamped if either is.
  ErrorCode merged(ErrorCode other) const {
    return {static_cast<uint16_t>(std::max(size_bits(), other.size_bits()) |
                                  ((bits | other.bits) & kClampedBit))};
  }

  uint16_t bits;
};

struct Trailer {
  uint16_t residual;  // the cell of the residual, which stands for all later dimensions
  ErrorCode error;
};
static_assert(sizeof(Trailer) == kColumnBytes);

// A Box: the least and greatest cell of each leading coordinate of level 0, and of its residual.
struct Rectangle {
  static constexpr size_t kLanes = 32;
  static constexpr size_t kCoordinates = 30;
  static constexpr size_t kResidualLane = 30;

  std::array<uint16_t, kLanes> low;
  std::array<uint16_t, kLanes - 1> high;
  ErrorCode error;
};
static_assert(sizeof(Rectangle) == sizeof(Box));

}  // namespace metricdb::beyond
