// All keys of an index have one shape. A key of another may replace them once their rows are all
// dead, without waiting for VACUUM.
#pragma once

#include "tree/page/index.h"

namespace metricdb {

// What the table knows of its rows. It is asked with the writer lock held, and no page pinned.
class TableRows {
 public:
  // Whether no snapshot can see any of the rows, now or later. There are at most kMaxSlots.
  virtual bool are_dead(std::span<const RowId> ids) = 0;
  // The rows that were found dead are about to leave the index.
  virtual void before_removal() = 0;

 protected:
  ~TableRows() = default;
};

// Empties the tree of keys if all its rows are dead. It stops at the first row that is not.
void drop_tree_if_dead(const Index& index, Writer& writer, TableRows& table);

}  // namespace metricdb
