// The addresses of the rows that a scan has returned, so that a cursor can go back over them.
// They spill to disk beyond work_mem. Everything here may raise a server error.
#pragma once

#include "base/row_id.h"

// The core's headers come first.
#include "pg/planner/nodes.h"

extern "C" {
#include <executor/executor.h>
#include <utils/tuplestore.h>
}

namespace metricdb::pg {

class RowHistory {
 public:
  explicit RowHistory(EState* executor)
      : store_(tuplestore_begin_heap(true, false, work_mem)),
        slot_(ExecInitExtraTupleSlot(
            executor, ExecTypeFromExprList(list_make1(makeNullConst(INT8OID, -1, InvalidOid))),
            &TTSOpsMinimalTuple)) {}

  // Moves by one row. Nothing if that leads before the first row, or beyond those added so far.
  std::optional<RowId> step(bool is_forward) {
    // The store takes a new row to be past its end, and would go back to that same row.
    if (std::exchange(is_on_new_row_, false) && !is_forward) tuplestore_advance(store_, false);
    if ((is_forward && tuplestore_ateof(store_)) ||
        !tuplestore_gettupleslot(store_, is_forward, false, slot_)) {
      return {};
    }
    bool is_null = false;
    return DatumGetInt64(slot_getattr(slot_, 1, &is_null));
  }

  // Call after a step forward has returned nothing.
  void add(RowId id) {
    Datum value = Int64GetDatum(static_cast<int64>(id));
    bool is_null = false;
    tuplestore_putvalues(store_, slot_->tts_tupleDescriptor, &value, &is_null);
    is_on_new_row_ = true;
  }

  void rewind() {
    tuplestore_rescan(store_);
    is_on_new_row_ = false;
  }

  void clear() {
    ExecClearTuple(slot_);
    tuplestore_clear(store_);
    is_on_new_row_ = false;
  }

  void close() { tuplestore_end(store_); }

 private:
  Tuplestorestate* store_;
  TupleTableSlot* slot_;
  bool is_on_new_row_ = false;
};

}  // namespace metricdb::pg
