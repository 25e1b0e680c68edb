// The bytes of a level and of a box.
//
// A level is columns of four bytes. All but the last hold cell numbers, packed from the lowest bit
// up. The last is the trailer.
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
inline constexpr unsigned kRestBits = 16;

inline void put_cell(uint8_t* level, size_t index, unsigned bits, uint32_t cell) {
  uint8_t* column = level + index * bits / kColumnBits * kColumnBytes;
  store(column, load<uint32_t>(column) | cell << index * bits % kColumnBits);
}

inline uint32_t get_cell(const uint8_t* level, size_t index, unsigned bits) {
  const uint8_t* column = level + index * bits / kColumnBits * kColumnBytes;
  return load<uint32_t>(column) >> index * bits % kColumnBits & ((1U << bits) - 1);
}

// The upper half of a float. Its size bounds how far a row is from what its code says, and is
// infinite if the code says nothing. Its sign is set if the code describes the row as clamped to
// the trained ranges.
struct ErrorCode {
  static constexpr uint16_t kClampedBit = 0x8000;
  static constexpr uint16_t kInfinite = 0x7f80;

  static ErrorCode of(double error, bool clamped) {
    if (!(error < 0x1p100)) return {kInfinite};
    // The margin covers the sums that measured the error and those that will apply it.
    const uint32_t size = (std::bit_cast<uint32_t>(round_up(error * (1 + 0x1p-16))) + 0xffff) >> 16;
    return {static_cast<uint16_t>(size | (clamped ? kClampedBit : 0))};
  }

  uint16_t size_bits() const { return bits & ~kClampedBit; }
  float size() const { return std::bit_cast<float>(uint32_t{size_bits()} << 16); }
  bool clamped() const { return (bits & kClampedBit) != 0; }

  // Covers both.
  ErrorCode merged(ErrorCode other) const {
    return {static_cast<uint16_t>(std::max(size_bits(), other.size_bits()) |
                                  ((bits | other.bits) & kClampedBit))};
  }

  uint16_t bits;
};

struct Trailer {
  uint16_t rest;  // the cell of what sums up the dimensions after this level
  ErrorCode error;
};
static_assert(sizeof(Trailer) == kColumnBytes);

// The least and greatest cells of the first level's leading coordinates, and of its rest.
struct Rectangle {
  static constexpr size_t kLanes = 32;
  static constexpr size_t kCoordinates = 30;
  static constexpr size_t kRestLane = 30;

  std::array<uint16_t, kLanes> low;
  std::array<uint16_t, kLanes - 1> high;
  ErrorCode error;
};
static_assert(sizeof(Rectangle) == sizeof(Box));

}  // namespace metricdb::beyond
