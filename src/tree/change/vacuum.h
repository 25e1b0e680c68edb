// Removes dead rows and compacts regions. None of it calls the distance.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

class VacuumHooks {
 public:
  virtual bool is_dead(RowId id) = 0;
  // Called between pieces of work, with no lock held.
  virtual void pause() = 0;

 protected:
  ~VacuumHooks() = default;
};

// Asks about every row that was in the index at the start, at least once, however rows move
// meanwhile. Returns how many it removed.
uint64_t remove_dead_rows(const Index& index, VacuumHooks& hooks);

// Drops pivots and centres whose rows are gone, rewrites regions that are largely dead, and merges
// small ones.
void compact(const Index& index, VacuumHooks& hooks);

}  // namespace metricdb
