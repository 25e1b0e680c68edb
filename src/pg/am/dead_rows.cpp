#include "pg/am/dead_rows.h"

#include "pg/bridge/versions.h"

extern "C" {
#include <access/tableam.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {

bool DeadRows::are_dead(std::span<const RowId> ids) {
  const ScopedContext context("metricdb dead rows");
  ContextHost host;
  Vector<TM_IndexDelete> rows(ids.size(), host);
  Vector<TM_IndexStatus> statuses(ids.size(), host);
  SnapshotData not_dead{};
  InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(table_));
  for (size_t at = 0; at < ids.size(); ++at) {
    ItemPointerData tid = open_.tid_in_table(ids[at]);
    rows[at] = {tid, static_cast<int16>(at)};
    // The offset is only for error messages, but has to be valid.
    statuses[at] = {.idxoffnum = FirstOffsetNumber, .knowndeletable = true};
    if (call_server(
            [&] { return table_index_fetch_tuple_check(table_, &tid, &not_dead, nullptr); }))
      return false;
  }
  // Despite its name, this changes nothing. It returns the last transaction to delete these rows.
  TM_IndexDeleteOp deletion{.irel = open_.relation,
                            .ndeltids = static_cast<int>(rows.size()),
                            .deltids = rows.data(),
                            .status = statuses.data()};
  const TransactionId deleter =
      call_server([&] { return table_index_delete_tuples(table_, &deletion); });
  if (TransactionIdFollows(deleter, last_deleter_)) last_deleter_ = deleter;
  return true;
}

// The rows are still in the table, so a standby may have snapshots that see them. Replay has to
// wait for those or cancel them, as it does when VACUUM removes rows.
void DeadRows::before_removal() {
  if (!TransactionIdIsValid(last_deleter_) || !RelationNeedsWAL(open_.relation) ||
      !XLogStandbyInfoActive())
    return;
  call_server([&] { log_snapshot_conflict(open_.relation, table_, last_deleter_); });
}

}  // namespace metricdb::pg
