// Rows in memory, on their way from one region to another.
#pragma once

#include "base/arena.h"
#include "tree/page/region.h"

namespace metricdb {

class RowBatch {
 public:
  explicit RowBatch(const Index& index) : index_(index), rows_(index.host), arena_(index.host) {}

  std::span<Row> rows() { return span_of(rows_); }

  // Adds a region's live rows, with their whole codes but without their long keys.
  RegionInfo add_region(const RegionLayout& layout, PageRef head);

  // Reads the long keys that `rows` lack from their region's blob.
  void read_keys(std::span<Row> rows, PageRef blob);

  // Computes new codes for rows whose keys have been read.
  void encode(std::span<Row> rows, const Sketch& sketch);

 private:
  const Index& index_;
  Vector<Row> rows_;
  Arena arena_;
};

// Writes the codes of rows that have their keys, end to end, and points the rows at them.
void encode_rows(const Index& index, const Sketch& sketch, std::span<Row> rows, uint8_t* codes);

}  // namespace metricdb
