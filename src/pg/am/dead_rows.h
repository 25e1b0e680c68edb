// Finds out from the table, outside of VACUUM, whether an index's rows are dead.
#pragma once

#include "tree/change/dead_tree.h"

// The core's headers come first.
#include "pg/am/open_index.h"

namespace metricdb::pg {

class DeadRows final : public TableRows {
 public:
  DeadRows(OpenIndex& open, Relation table) : open_(open), table_(table) {}

  bool are_dead(std::span<const RowId> ids) override;
  void before_removal() override;

 private:
  OpenIndex& open_;
  Relation table_;
  TransactionId last_deleter_ = InvalidTransactionId;  // none if no row was ever committed
};

}  // namespace metricdb::pg
