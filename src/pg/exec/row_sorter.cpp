#include "pg/exec/row_sorter.h"

extern "C" {
#include <executor/executor.h>
#include <optimizer/tlist.h>
}

namespace metricdb::pg {
namespace {

template <class T>
T* field_of_each(std::span<const KeySpec> keys, T KeySpec::*field) {
  auto* values = static_cast<T*>(palloc(keys.size() * sizeof(T)));
  std::ranges::transform(keys, values, field);
  return values;
}

}  // namespace

RowSorter::RowSorter(ScanState* scan, Operands& operands, TableReader& rows)
    : scan_(scan),
      rows_(rows),
      keys_(operands.spec.order.sort_keys.of(operands.keys)),
      key_columns_(static_cast<AttrNumber*>(palloc(keys_.size() * sizeof(AttrNumber)))) {
  // Under a LIMIT it is quicker to fetch the few results again than to carry every row's columns.
  // A computed column may be slow, volatile or fail, and has to wait until its row is returned.
  List* outputs = scan->ps.plan->targetlist;
  bool carries = operands.spec.order.limit_kind == LimitKind::kHint;
  for (const TargetEntry* output : Each<TargetEntry>(outputs)) {
    const auto is_output = [&](const KeySpec& key) {
      return equal(operands.expression(key.value), output->expr);
    };
    carries = carries && (IsA(output->expr, Var) || IsA(output->expr, Const) ||
                          std::ranges::any_of(keys_, is_output));
  }
  List* columns = carries ? get_tlist_exprs(outputs, true) : NIL;
  carried_columns_ = list_length(columns);

  for (size_t at = 0; at < keys_.size(); ++at) {
    Node* key = operands.expression(keys_[at].value);
    const TargetEntry* output = carries ? tlist_member(as_expr(key), outputs) : nullptr;
    if (output == nullptr) {
      columns = lappend(columns, key);
      computed_keys_ = lappend(computed_keys_, operands.state_of(keys_[at].value));
    }
    key_columns_[at] =
        output != nullptr ? output->resno : static_cast<AttrNumber>(list_length(columns));
  }
  id_column_ = list_length(columns);
  TupleDesc tuple = ExecTypeFromExprList(lappend(columns, makeNullConst(INT8OID, -1, InvalidOid)));
  input_ = ExecInitExtraTupleSlot(scan->ps.state, tuple, &TTSOpsVirtual);
  output_ = ExecInitExtraTupleSlot(scan->ps.state, tuple, &TTSOpsMinimalTuple);
}

void RowSorter::begin(std::optional<double> bound) {
  end();
  const bool is_bounded = bound && *bound < PG_INT32_MAX;
  MemoryContext caller = MemoryContextSwitchTo(scan_->ps.ps_ExprContext->ecxt_per_tuple_memory);
  Oid* operators = field_of_each(keys_, &KeySpec::sort_operator);
  Oid* collations = field_of_each(keys_, &KeySpec::collation);
  bool* nulls_first = field_of_each(keys_, &KeySpec::nulls_first);
  MemoryContextSwitchTo(scan_->ps.state->es_query_cxt);
  sort_ = tuplesort_begin_heap(input_->tts_tupleDescriptor, static_cast<int>(keys_.size()),
                               key_columns_, operators, collations, nulls_first, work_mem, nullptr,
                               is_bounded ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);
  MemoryContextSwitchTo(caller);
  if (is_bounded) tuplesort_set_bound(sort_, static_cast<int64>(*bound));
}

void RowSorter::add_current_row() {
  ExecClearTuple(input_);
  if (carried_columns_ > 0) {
    const TupleTableSlot* projected = ExecProject(scan_->ps.ps_ProjInfo);
    std::copy_n(projected->tts_values, carried_columns_, input_->tts_values);
    std::copy_n(projected->tts_isnull, carried_columns_, input_->tts_isnull);
  }
  int column = carried_columns_;
  for (ExprState* key : Each<ExprState>(computed_keys_)) {
    input_->tts_values[column] =
        ExecEvalExprSwitchContext(key, scan_->ps.ps_ExprContext, &input_->tts_isnull[column]);
    ++column;
  }
  input_->tts_values[id_column_] = Int64GetDatum(static_cast<int64>(rows_.id()));
  input_->tts_isnull[id_column_] = false;
  tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(input_));
}

void RowSorter::sort() { tuplesort_performsort(sort_); }

TupleTableSlot* RowSorter::next() {
  if (sort_ == nullptr) return nullptr;
  if (!tuplesort_gettupleslot(sort_, true, false, output_, nullptr)) {
    end();
    return nullptr;
  }
  slot_getallattrs(output_);
  if (carried_columns_ == 0) return rows_.project(id());

  rows_.stand_on(id());
  TupleTableSlot* result = ExecClearTuple(scan_->ps.ps_ResultTupleSlot);
  std::copy_n(output_->tts_values, carried_columns_, result->tts_values);
  std::copy_n(output_->tts_isnull, carried_columns_, result->tts_isnull);
  return ExecStoreVirtualTuple(result);
}

void RowSorter::end() {
  if (sort_ == nullptr) return;
  ExecClearTuple(output_);
  tuplesort_end(sort_);
  sort_ = nullptr;
}

}  // namespace metricdb::pg
