// A bump allocator for bytes. What it returns keeps its address until clear().
#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace metricdb {

class Arena {
 public:
  explicit Arena(Host& host) : chunks_(host) {}

  // Allocates uninitialised bytes, with no alignment.
  uint8_t* take(size_t bytes) {
    if (chunks_.empty() || bytes > chunks_.back().size() - used_) {
      chunks_.emplace_back(std::max(bytes, kChunkBytes), kUninitialised,
                           chunks_.get_allocator().host());
      used_ = 0;
    }
    used_ += bytes;
    return chunks_.back().data() + used_ - bytes;
  }

  // Returns a copy of `bytes`.
  const uint8_t* keep(Bytes bytes) {
    uint8_t* copy = take(bytes.size());
    std::ranges::copy(bytes, copy);
    return copy;
  }

  // Frees everything, but keeps the first chunk for reuse.
  void clear() {
    if (chunks_.size() > 1) chunks_.erase(chunks_.begin() + 1, chunks_.end());
    used_ = 0;
  }

 private:
  // Chosen, not measured.
  static constexpr size_t kChunkBytes = 8000;

  Vector<ByteVector> chunks_;
  size_t used_ = 0;
};

}  // namespace metricdb
