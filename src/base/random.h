// Seeded randomness that is the same on every platform, which <random>'s distributions are not.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace metricdb {

// SplitMix64's finaliser: a bijection in which each input bit changes about half of the output.
inline uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15); }
  // Requires count > 0.
  uint64_t below(uint64_t count) { return next() % count; }
  // In [0, 1).
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

template <class T>
void shuffle(std::span<T> items, Random& random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random.below(left)]);
  }
}

}  // namespace metricdb
