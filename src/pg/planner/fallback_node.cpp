#include "pg/planner/fallback_node.h"

#include "pg/planner/search.h"

extern "C" {
#include <commands/explain.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
#include <executor/executor.h>
#include <nodes/extensible.h>
#include <utils/tuplestore.h>
}

namespace metricdb::pg {
namespace {

// The budget grows by this many times its first value as the results come in.
constexpr double kBudgetGrowth = 4;

struct FallbackState {
  CustomScanState base;
  int flags;
  List* counts;  // of ExprState: LIMIT and OFFSET
  PlanState* search;
  PlanState* sort;  // set up when first needed, which is seldom
  RowBudget budget;
  Tuplestorestate* held;
  TupleTableSlot* held_slot;

  bool started;
  bool rescanned;
  PlanState* source;  // null while the held rows are returned
  int64 fallbacks;

  CustomScan* plan() const { return castNode(CustomScan, base.ss.ps.plan); }
  int first_budget() const { return intVal(linitial(plan()->custom_private)); }
};

FallbackState& state_of(void* node) { return *static_cast<FallbackState*>(node); }

// Takes the same steps as ordered_scans_under().
void attach_to_scans(PlanState* node, RowBudget* budget) {
  std::span<PlanState*> inputs;
  if (auto* scan = METRICDB_AS(IndexScanState, node)) {
    if (scan->iss_NumOrderByKeys > 0 && is_metric_index(scan->iss_RelationDesc)) {
      attach_budget(scan->iss_OrderByKeys, budget);
    }
  } else if (auto* append = METRICDB_AS(AppendState, node)) {
    inputs = std::span(append->appendplans, append->as_nplans);
  } else if (auto* merge = METRICDB_AS(MergeAppendState, node)) {
    inputs = std::span(merge->mergeplans, merge->ms_nplans);
  } else if (outerPlanState(node) != nullptr &&
             (IsA(node, ResultState) || IsA(node, IncrementalSortState) ||
              IsA(node, NestLoopState))) {
    inputs = std::span(&outerPlanState(node), 1);
  }
  for (PlanState* input : inputs) attach_to_scans(input, budget);
}

PlanState* set_up_input(FallbackState& state, int position) {
  EState* executor = state.base.ss.ps.state;
  MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
  PlanState* input = ExecInitNode(
      static_cast<Plan*>(list_nth(state.plan()->custom_plans, position)), executor, state.flags);
  state.base.custom_ps = lappend(state.base.custom_ps, input);
  MemoryContextSwitchTo(previous);
  return input;
}

void begin(CustomScanState* node, EState* executor, int flags) {
  FallbackState& state = state_of(node);
  state.flags = flags;
  state.counts = ExecInitExprList(state.plan()->custom_exprs, &node->ss.ps);
  state.search = set_up_input(state, 0);
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) attach_to_scans(state.search, &state.budget);
  state.held = tuplestore_begin_heap(false, false, work_mem);
  state.held_slot = ExecInitExtraTupleSlot(executor, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
                                           &TTSOpsMinimalTuple);
}

// LIMIT plus OFFSET, which the node above has found not to be negative. -1 if there is no limit.
int64 rows_needed(FallbackState& state) {
  int64 rows = 0;
  for (ExprState* count : Each<ExprState>(state.counts)) {
    bool is_null = false;
    const Datum value = ExecEvalExprSwitchContext(count, state.base.ss.ps.ps_ExprContext, &is_null);
    if (is_null && count == linitial(state.counts)) return -1;
    if (!is_null && __builtin_add_overflow(rows, DatumGetInt64(value), &rows)) return -1;
  }
  return rows;
}

// A sort decides at its rescan whether its result still serves, so it must know the bound by then.
void rewind(const FallbackState& state, PlanState* input, int64 needed) {
  ExecSetTupleBound(needed, input);
  if (state.rescanned && input->chgParam == nullptr) ExecReScan(input);
}

// False if the budget runs out first.
bool hold_results(FallbackState& state, int64 needed) {
  state.budget = {};
  rewind(state, state.search, needed);
  for (int64 found = 0; found < needed; ++found) {
    const double progress = static_cast<double>(found) / static_cast<double>(needed);
    state.budget.allowed = state.first_budget() * (1 + kBudgetGrowth * progress);
    state.budget.foreseen = state.first_budget() * (found > 0 ? 1 + kBudgetGrowth : 1);
    TupleTableSlot* row = ExecProcNode(state.search);
    if (state.budget.overdrawn()) return false;
    if (TupIsNull(row)) break;
    tuplestore_puttupleslot(state.held, row);
  }
  return true;
}

void start(FallbackState& state) {
  state.started = true;
  state.source = nullptr;
  const int64 needed = rows_needed(state);
  if (needed >= 0 && hold_results(state, needed)) return;
  if (state.sort == nullptr) state.sort = set_up_input(state, 1);
  rewind(state, state.sort, needed);
  state.source = state.sort;
  ++state.fallbacks;
}

// Not through ExecScan(): there is nothing to filter or project, and in older minor releases it
// gives such a node no rows while an update rechecks a row that was changed concurrently.
TupleTableSlot* execute(CustomScanState* node) {
  FallbackState& state = state_of(node);
  if (!state.started) start(state);
  TupleTableSlot* row = state.held_slot;
  if (state.source != nullptr) {
    row = ExecProcNode(state.source);
  } else {
    tuplestore_gettupleslot(state.held, true, false, row);
  }
  // The node above expects the kind of slot that this node declared.
  TupleTableSlot* result = node->ss.ss_ScanTupleSlot;
  return TupIsNull(row) ? ExecClearTuple(result) : ExecCopySlot(result, row);
}

void rescan(CustomScanState* node) {
  FallbackState& state = state_of(node);
  state.started = false;
  state.rescanned = true;
  ExecClearTuple(state.held_slot);
  tuplestore_clear(state.held);
  for (PlanState* input : Each<PlanState>(node->custom_ps)) {
    if (node->ss.ps.chgParam != nullptr) UpdateChangedParamSet(input, node->ss.ps.chgParam);
  }
}

void end(CustomScanState* node) {
  tuplestore_end(state_of(node).held);
  for (PlanState* input : Each<PlanState>(node->custom_ps)) ExecEndNode(input);
}

void explain(CustomScanState* node, List* /*ancestors*/, ExplainState* output) {
  const FallbackState& state = state_of(node);
  if (output->costs) ExplainPropertyInteger("Row Budget", nullptr, state.first_budget(), output);
  if (output->analyze) ExplainPropertyInteger("Fallbacks", nullptr, state.fallbacks, output);
}

Node* make_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods all{};
    all.CustomName = kFallbackName;
    all.BeginCustomScan = begin;
    all.ExecCustomScan = execute;
    all.EndCustomScan = end;
    all.ReScanCustomScan = rescan;
    all.ExplainCustomScan = explain;
    return all;
  }();
  auto* state = keep(FallbackState{});
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = &methods;
  return as_node(state);
}

const CustomScanMethods kScanMethods = {kFallbackName, make_state};

}  // namespace

Plan* make_fallback_node(List* targets, List* plans, Node* limit, Node* offset, int budget) {
  CustomScan* node = makeNode(CustomScan);
  node->scan.plan.targetlist = targets;
  node->custom_scan_tlist = static_cast<List*>(copyObjectImpl(targets));
  node->custom_plans = plans;
  node->custom_exprs = offset != nullptr ? list_make2(limit, offset) : list_make1(limit);
  node->custom_private = list_make1(makeInteger(budget));
  node->methods = &kScanMethods;
  return &node->scan.plan;
}

void register_fallback_node() { RegisterCustomScanMethods(&kScanMethods); }

}  // namespace metricdb::pg
