// Arithmetic on positions. The *gap* between two is their squared Euclidean distance; "distance"
// is kept for the metric's.
#pragma once

#include "sketch/sketch.h"

namespace metricdb {

// The gaps to `from` of `count` positions that lie `stride` bytes apart.
void position_gaps(const Position& from, const Position* first, size_t stride, size_t count,
                   uint32_t* gaps);

inline uint32_t position_gap(const Position& a, const Position& b) {
  uint32_t gap = 0;
  position_gaps(a, &b, 0, 1, &gap);
  return gap;
}

class MeanPosition {
 public:
  void add(const Position& position, uint32_t weight = 1) {
    const auto share = static_cast<float>(weight);
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += share * static_cast<float>(position[i]);
    total_ += share;
  }

  bool empty() const { return total_ == 0; }

  Position get() const {
    Position mean{};
    if (empty()) return mean;
    const float scale = 1 / total_;
    for (size_t i = 0; i < mean.size(); ++i) {
      mean[i] = static_cast<uint8_t>(static_cast<int>(2 * sums_[i] * scale + 1) / 2);
    }
    return mean;
  }

 private:
  std::array<float, sizeof(Position)> sums_{};
  float total_ = 0;
};

}  // namespace metricdb
