// Finds the nearest of many positions, comparing several at once with SIMD.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

class Codebook {
 public:
  // Above any gap between positions.
  static constexpr uint32_t kHighestPrice = 1 << 23;

  explicit Codebook(Host& host) : blocks_(host) {}

  // Takes one or more positions. `prices` is empty, or has a penalty to add to the gap to each.
  void assign(std::span<const Position> positions, std::span<const uint32_t> prices);
  size_t nearest(const Position& position) const;

  // Sixteen centres, column by column. The gap from p to centre c is |p|² + |c|² - 2 p·c, and the
  // first term is the same for all. `base` is |c|² plus the price, and `pairs` is -2c, two
  // coordinates at a time.
  struct Block {
    static constexpr size_t kCentres = 16;
    static constexpr size_t kPairs = sizeof(Position) / 2;

    std::array<int32_t, kCentres> base;
    std::array<std::array<int16_t, 2 * kCentres>, kPairs> pairs;
  };

 private:
  Vector<Block> blocks_;
  size_t used_pairs_ = 0;  // all later coordinates are zero in every centre
};

}  // namespace metricdb
