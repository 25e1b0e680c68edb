// Memory that will be read soon, for a kernel to prefetch a little at a time as it computes.
//
// Prefetching a whole page at once fills the processor's queue of misses: it stalls, and then
// leaves the memory idle. On SIFT a steady pace makes a search a fifth quicker.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace metricdb {

inline constexpr size_t kCacheLineBytes = 64;

class PrefetchQueue {
 public:
  static constexpr size_t kChunkBytes = 4 * kCacheLineBytes;

  // Names all that has been added so far.
  uint64_t end() const { return end_; }

  // The addresses need not stay valid.
  void add(const uint8_t* from, size_t bytes) {
    uint64_t end = end_;
    for (size_t at = 0; at < bytes; at += kChunkBytes) chunks_[end++ % kChunks] = from + at;
    end_ = end;
  }

  void issue(size_t chunks) { issue_until(std::min(end_, next_ + chunks)); }

  void issue_until(uint64_t end) {
    uint64_t next = next_;
    for (; next < end; ++next) {
      const uint8_t* chunk = chunks_[next % kChunks];
#pragma GCC unroll 4
      for (size_t at = 0; at < kChunkBytes; at += kCacheLineBytes) __builtin_prefetch(chunk + at);
    }
    next_ = next;
  }

 private:
  // With more waiting, the oldest are overwritten.
  static constexpr size_t kChunks = 512;

  std::array<const uint8_t*, kChunks> chunks_;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
};

}  // namespace metricdb
