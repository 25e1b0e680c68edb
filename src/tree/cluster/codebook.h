// Finds the nearest of many positions, comparing a vector of them at a time.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

class Codebook {
 public:
  // Above any gap between positions.
  static constexpr uint32_t kHighestPrice = 1 << 23;

  explicit Codebook(Host& host) : blocks_(host) {}

  // One or more positions. Each one's price, if there are any, is added to the gaps to it.
  void assign(std::span<const Position> positions, std::span<const uint32_t> prices);
  size_t nearest(const Position& position) const;

  // Sixteen centres, column by column. A point's gap is its own square plus `base` plus its
  // products with `pairs`, each of which is two coordinates times -2.
  struct Block {
    static constexpr size_t kCentres = 16;
    static constexpr size_t kPairs = sizeof(Position) / 2;

    std::array<int32_t, kCentres> base;
    std::array<std::array<int16_t, 2 * kCentres>, kPairs> pairs;
  };

 private:
  Vector<Block> blocks_;
  size_t used_pairs_ = 0;  // the later ones are zero
};

}  // namespace metricdb
