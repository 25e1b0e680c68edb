// Builds an index in bulk, within a memory budget.
//
// Rows are spooled as they come. A sample of them trains the model and chooses how to divide them
// into spools that fit in memory. Each of those is loaded into regions, and nodes are put on top.
#pragma once

#include "tree/build/spool.h"

namespace metricdb {

// One member's part of a build.
class Builder {
 public:
  // The index has only its empty metapage.
  Builder(const Index& index, Team& team, size_t memory_bytes);

  void add(const NewRow& row);
  // Every member calls it, once it has added its rows.
  void finish();

 private:
  const Index& index_;
  Team& team_;
  size_t memory_bytes_;
  std::optional<uint32_t> shape_;
  std::array<Spool, 2> spools_;  // by Tree
};

}  // namespace metricdb
