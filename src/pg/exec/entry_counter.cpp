#include "pg/am/open_index.h"

// The core's headers come first.
#include "pg/exec/entry_counter.h"

extern "C" {
#include <access/amapi.h>
#include <executor/executor.h>
}

namespace metricdb::pg {
namespace {

// The input that a node reads first, and reads whatever its other input holds. Null at a scan.
PlanState* first_input_of(PlanState* node) {
  switch (nodeTag(node)) {
    case T_HashJoinState:
      return innerPlanState(node);
    case T_ResultState:
      // Its condition may guard the index's keys.
      return castNode(ResultState, node)->resconstantqual == nullptr ? outerPlanState(node)
                                                                     : nullptr;
    default:
      return outerPlanState(node);
  }
}

}  // namespace

EntryCounter::EntryCounter(PlanState* plan) {
  PlanState* above = nullptr;
  for (node_ = plan; first_input_of(node_) != nullptr; node_ = first_input_of(node_)) above = node_;
  if (node_->plan->parallel_aware) return;
  if (auto* scan = METRICDB_AS(IndexScanState, node_)) {
    index_ = scan->iss_RelationDesc;
    table_ = scan->ss.ss_currentRelation;
    keys_ = std::span(scan->iss_ScanKeys, scan->iss_NumScanKeys);
  } else if (auto* only = METRICDB_AS(IndexOnlyScanState, node_)) {
    index_ = only->ioss_RelationDesc;
    table_ = only->ss.ss_currentRelation;
    keys_ = std::span(only->ioss_ScanKeys, only->ioss_NumScanKeys);
  } else if (auto* bitmap = METRICDB_AS(BitmapIndexScanState, node_);
             bitmap != nullptr && bitmap->biss_NumArrayKeys == 0 && !above->plan->parallel_aware) {
    index_ = bitmap->biss_RelationDesc;
    table_ = castNode(BitmapHeapScanState, above)->ss.ss_currentRelation;
    keys_ = std::span(bitmap->biss_ScanKeys, bitmap->biss_NumScanKeys);
  }
  if (index_ != nullptr && index_->rd_indam->amgettuple == nullptr) index_ = nullptr;
}

double EntryCounter::table_rows() const { return std::max<double>(table_->rd_rel->reltuples, 1); }

void EntryCounter::begin(bool lists_rows) {
  EState* executor = node_->state;
  MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
  ExecReScan(node_);  // computes the keys
  const int key_count = static_cast<int>(keys_.size());
  if (scan_ == nullptr) {
#if PG_VERSION_NUM >= 180000
    scan_ = index_beginscan(table_, index_, executor->es_snapshot, nullptr, key_count, 0);
#else
    scan_ = index_beginscan(table_, index_, executor->es_snapshot, key_count, 0);
#endif
  }
  index_rescan(scan_, keys_.data(), key_count, nullptr, 0);
  MemoryContextSwitchTo(caller);
  count_ = 0;
  is_complete_ = false;
  rows_ = !lists_rows ? nullptr : call_core([] {
    return make_in_context<RowSet>(*make_in_context<ContextHost>(CurrentMemoryContext));
  });
}

void EntryCounter::count_up_to(double entries) {
  std::array<RowId, 512> found;
  while (count_ < entries && !is_complete_) {
    CHECK_FOR_INTERRUPTS();
    MemoryContext caller = MemoryContextSwitchTo(node_->state->es_query_cxt);
    size_t size = 0;
    while (size < found.size() && !is_complete_) {
      ItemPointer tid = index_getnext_tid(scan_, ForwardScanDirection);
      is_complete_ = tid == nullptr;
      if (tid != nullptr) found[size++] = row_id_of(tid);
    }
    MemoryContextSwitchTo(caller);
    count_ += static_cast<double>(size);
    if (rows_ != nullptr && rows_->memory_bytes() > size_t{1024} * work_mem / 4) rows_ = nullptr;
    if (rows_ == nullptr) continue;
    call_core([&] {
      for (const RowId id : std::span(found).first(size)) rows_->add(id);
    });
  }
}

void EntryCounter::end() {
  if (scan_ != nullptr) index_endscan(scan_);
}

}  // namespace metricdb::pg
