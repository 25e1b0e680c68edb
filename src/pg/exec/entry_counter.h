// Counts the rows that a plan's first index scan will read, before that plan has run.
//
// A B-tree lists an entry some fifty times quicker than the plan fetches and measures its row. So
// a count tells cheaply what no estimate can: how large this tenant is.
#pragma once

#include "tree/search/row_set.h"

// The core's headers come first.
#include "pg/planner/nodes.h"

extern "C" {
#include <access/genam.h>
#include <nodes/execnodes.h>
}

namespace metricdb::pg {

// Everything here may raise a server error.
class EntryCounter {
 public:
  explicit EntryCounter(PlanState* plan);

  // False unless the plan starts with a scan of one index that can list its entries one by one.
  bool is_possible() const { return index_ != nullptr; }
  double table_rows() const;

  // Counts from the start, with the plan's current parameters. With `lists_rows`, it keeps their
  // addresses in the current memory context, for as long as they fit in half of work_mem.
  void begin(bool lists_rows);
  // Goes on until there are `entries`, or no more.
  void count_up_to(double entries);
  void end();

  double count() const { return count_; }
  bool is_complete() const { return is_complete_; }
  // Null unless it has them all.
  const RowSet* rows() const { return is_complete_ ? rows_ : nullptr; }

 private:
  PlanState* node_ = nullptr;
  Relation index_ = nullptr;
  Relation table_ = nullptr;
  std::span<ScanKeyData> keys_;
  IndexScanDesc scan_ = nullptr;
  RowSet* rows_ = nullptr;
  double count_ = 0;
  bool is_complete_ = false;
};

}  // namespace metricdb::pg
