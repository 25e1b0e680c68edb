// Builds an index in bulk, within a memory budget.
//
// Rows from the table scan are spooled to temporary files. One sample of them trains the model.
// Another decides how to divide them into spools of similar rows, each small enough to be clustered
// in memory. Those are written as regions, and the nodes are built above them, from the bottom up.
#pragma once

#include "tree/build/spool.h"

namespace metricdb {

// One process's part of a build. The leader and each parallel worker have their own.
class Builder {
 public:
  // Requires an index that has only its empty metapage. `memory_bytes` is this process's budget.
  Builder(const Index& index, Team& team, size_t memory_bytes);

  void add(const NewRow& row);
  // Builds the trees. Every process must call it after its last add(), since each waits for the
  // rest.
  void finish();

 private:
  const Index& index_;
  Team& team_;
  size_t memory_bytes_;
  std::optional<uint32_t> shape_;
  TagCounts tag_counts_{};
  std::array<Spool, 2> spools_;  // indexed by Tree
};

}  // namespace metricdb
