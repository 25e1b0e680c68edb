// Rows in memory, on their way from one region to another.
#pragma once

#include "tree/region.h"

namespace metricdb {

// Keeps bytes at fixed addresses until it is cleared.
class Arena {
 public:
  explicit Arena(Host& host) : chunks_(host) {}

  uint8_t* take(size_t bytes) {
    if (chunks_.empty() || bytes > chunks_.back().size() - used_) {
      chunks_.emplace_back(std::max(bytes, kChunkBytes), kUninitialised,
                           chunks_.get_allocator().host());
      used_ = 0;
    }
    used_ += bytes;
    return chunks_.back().data() + used_ - bytes;
  }

  const uint8_t* keep(Bytes bytes) {
    uint8_t* copy = take(bytes.size());
    std::ranges::copy(bytes, copy);
    return copy;
  }

  void clear() {
    if (chunks_.size() > 1) chunks_.erase(chunks_.begin() + 1, chunks_.end());
    used_ = 0;
  }

 private:
  static constexpr size_t kChunkBytes = 8000;

  Vector<ByteVector> chunks_;
  size_t used_ = 0;
};

class RowBatch {
 public:
  explicit RowBatch(const Index& index) : index_(index), rows_(index.host), arena_(index.host) {}

  std::span<Row> rows() { return span_of(rows_); }

  // Adds a region's live rows, with their whole codes but without their long keys.
  RegionInfo add_region(const RegionLayout& layout, PageRef head);

  // Reads the long keys that `rows` lack from their region's blob.
  void read_keys(std::span<Row> rows, PageRef blob);

  // Gives rows whose keys are read new codes.
  void encode(std::span<Row> rows, const Sketch& sketch);

 private:
  const Index& index_;
  Vector<Row> rows_;
  Arena arena_;
};

// Writes the codes of rows that have their keys, end to end, and points the rows at them.
void encode_rows(const Index& index, const Sketch& sketch, std::span<Row> rows, uint8_t* codes);

}  // namespace metricdb
