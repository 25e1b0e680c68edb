#include <numbers>

#include "base/random.h"
#include "pg/am/open_index.h"

// The core's headers come first.
#include "pg/exec/table_reader.h"

extern "C" {
#include <access/visibilitymap.h>
#include <executor/executor.h>
#include <storage/bufmgr.h>
}

namespace metricdb::pg {
namespace {

ItemPointerData address_of(RowId id) {
  ItemPointerData tid;
  ItemPointerSet(&tid, static_cast<BlockNumber>(id >> 16), static_cast<OffsetNumber>(id));
  return tid;
}

}  // namespace

// The server has set the node up for another kind of slot, so its expressions are made again.
TableReader::TableReader(ScanState* scan, int leading_quals) : scan_(scan) {
  PlanState& node = scan->ps;
  node.subPlan = NIL;
  ExecInitScanTupleSlot(node.state, scan, RelationGetDescr(table()), table_slot_callbacks(table()));
  node.ps_ExprContext->ecxt_scantuple = scan->ss_ScanTupleSlot;
  node.resultops = &TTSOpsVirtual;
  node.resultopsfixed = node.resultopsset = true;
  ExecAssignProjectionInfo(&node, RelationGetDescr(table()));
  List* quals = node.plan->qual;
  leading_quals_ = ExecInitQual(list_truncate(list_copy(quals), leading_quals), &node);
  node.qual = ExecInitQual(list_copy_tail(quals, leading_quals), &node);
}

void TableReader::restart() {
  if (table_scan_ != nullptr) table_rescan(table_scan_, nullptr);
}

void TableReader::close() {
  ExecClearTuple(scan_->ss_ScanTupleSlot);
  if (index_fetch_ != nullptr) table_index_fetch_end(index_fetch_);
  if (table_scan_ != nullptr) table_endscan(table_scan_);
  if (BufferIsValid(visibility_map_)) ReleaseBuffer(visibility_map_);
}

bool TableReader::fetch_indexed(RowId id) {
  if (index_fetch_ == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(scan_->ps.state->es_query_cxt);
    index_fetch_ = table_index_fetch_begin(table());
    MemoryContextSwitchTo(caller);
  }
  ItemPointerData tid = address_of(id);
  bool has_more_versions = false;  // never, under an MVCC snapshot
  return table_index_fetch_tuple(index_fetch_, &tid, snapshot(), scan_->ss_ScanTupleSlot,
                                 &has_more_versions, nullptr);
}

void TableReader::fetch_again(RowId id) {
  ItemPointerData tid = address_of(id);
  ResetExprContext(scan_->ps.ps_ExprContext);
  if (!table_tuple_fetch_row_version(table(), &tid, snapshot(), scan_->ss_ScanTupleSlot)) {
    elog(ERROR, "a row of \"%s\" is no longer visible", RelationGetRelationName(table()));
  }
}

TupleTableSlot* TableReader::project(RowId id) {
  fetch_again(id);
  return ExecProject(scan_->ps.ps_ProjInfo);
}

void TableReader::stand_on(RowId id) {
  TupleTableSlot* slot = ExecStoreAllNullTuple(scan_->ss_ScanTupleSlot);
  slot->tts_tid = address_of(id);
  slot->tts_tableOid = RelationGetRelid(table());
}

bool TableReader::fetch_next_of_table() {
  if (table_scan_ == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(scan_->ps.state->es_query_cxt);
    table_scan_ = table_beginscan(table(), snapshot(), 0, nullptr);
    MemoryContextSwitchTo(caller);
  }
  return table_scan_getnextslot(table_scan_, ForwardScanDirection, scan_->ss_ScanTupleSlot);
}

BlockNumber TableReader::pages() {
  if (pages_ == InvalidBlockNumber) pages_ = RelationGetNumberOfBlocks(table());
  return pages_;
}

bool TableReader::fetch_random(int draw, double table_rows) {
  // Only the heap is known to tolerate any address within its size.
  if (table()->rd_tableam != GetHeapamTableAmRoutine() || pages() == 0) return false;
  // Multiples of the golden ratio fill an interval evenly, however many are taken.
  const double turns = std::numbers::phi * (draw + 1);
  const auto page = static_cast<BlockNumber>((turns - std::floor(turns)) * pages_);
  const auto offsets =
      static_cast<uint64_t>(std::clamp<double>(std::ceil(table_rows / pages_), 1, MaxOffsetNumber));
  return fetch_indexed(RowId{page} << 16 | (FirstOffsetNumber + scramble(draw) % offsets));
}

bool TableReader::is_on_visible_page(RowId id) {
  return VM_ALL_VISIBLE(table(), static_cast<BlockNumber>(id >> 16), &visibility_map_);
}

RowId TableReader::id() const { return row_id_of(&scan_->ss_ScanTupleSlot->tts_tid); }

bool TableReader::passes_leading_quals() {
  ExprContext* context = scan_->ps.ps_ExprContext;
  ResetExprContext(context);
  return ExecQual(leading_quals_, context);
}

bool TableReader::passes_quals() {
  return passes_leading_quals() && ExecQual(scan_->ps.qual, scan_->ps.ps_ExprContext);
}

}  // namespace metricdb::pg
