// Builds an index in bulk, within a memory budget.
//
// Rows are piled as they come. A sample of them trains the model and chooses cuts that divide them
// into piles that fit in memory. Each of those is loaded into regions, and nodes are put on top.
#pragma once

#include "tree/pile.h"

namespace metricdb {

enum class BuildPhase { kTraining, kCoding, kLoading };

class BuildProgress {
 public:
  virtual void report(BuildPhase phase, uint64_t rows_done, uint64_t rows) = 0;

 protected:
  ~BuildProgress() = default;
};

class Builder {
 public:
  // The index has only its empty metapage.
  Builder(const Index& index, TempFiles& files, size_t memory_bytes);

  void add(const NewRow& row);
  void finish(BuildProgress& progress);

 private:
  const Index& index_;
  TempFiles& files_;
  size_t memory_bytes_;
  std::optional<uint32_t> shape_;
  std::array<Pile, 2> piles_;  // by Tree
};

}  // namespace metricdb
