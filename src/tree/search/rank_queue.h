// A priority queue in constant time, which tells ranks apart only if they differ by about 3%.
#pragma once

#include <array>
#include <bit>

#include "base/host.h"

namespace metricdb {

template <class T>
class RankQueue {
 public:
  explicit RankQueue(Host& host) : items_(host), earlier_(host) {}

  bool empty() const { return size_ == 0; }
  size_t memory_bytes() const { return items_.capacity() * (sizeof(T) + sizeof(uint32_t)); }

  void clear() {
    while (!empty()) pop();
  }

  void push(uint32_t rank, const T& item) {
    const size_t bucket = bucket_of(rank);
    items_.push_back(item);
    earlier_.push_back(last_[bucket]);
    last_[bucket] = items_.size();
    least_ = std::min(least_, bucket);
    ++size_;
  }

  // An item of the least rank.
  T pop() {
    while (last_[least_] == 0) ++least_;
    const T item = items_[last_[least_] - 1];
    last_[least_] = earlier_[last_[least_] - 1];
    if (--size_ == 0) {
      items_.clear();
      earlier_.clear();
    }
    return item;
  }

 private:
  // A float's exponent and the first 5 bits of its fraction.
  static constexpr size_t bucket_of(uint32_t rank) {
    return (std::bit_cast<uint32_t>(static_cast<float>(rank) + 1) -
            std::bit_cast<uint32_t>(1.0F)) >>
           18;
  }
  static constexpr size_t kBuckets = 32 * 32 + 1;

  Vector<T> items_;
  // The item before each in its bucket, from 1. Kept apart, these stay in the processor's cache.
  Vector<uint32_t> earlier_;
  std::array<uint32_t, kBuckets> last_{};
  size_t least_ = kBuckets;
  size_t size_ = 0;
};

}  // namespace metricdb
