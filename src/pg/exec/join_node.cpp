#include "pg/exec/join_node.h"

#include "pg/exec/explain.h"
#include "pg/exec/pass_rate.h"
#include "pg/exec/scan_node.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/extensible.h>
#include <utils/tuplestore.h>
}

namespace metricdb::pg {
namespace {

// A sample may always take this long, which is about what one more round trip to a client does.
constexpr double kFreeSampleTime = 100000;

// The ordered scans from which `node` takes its order, as ScanView.
List* ordered_scans_under(PlanState* node) {
  std::span<PlanState*> inputs;
  if (const auto scan = as_ordered_scan(node)) return list_make1(keep(*scan));
  if (auto* append = METRICDB_AS(AppendState, node)) {
    inputs = std::span(append->appendplans, append->as_nplans);
  } else if (auto* merge = METRICDB_AS(MergeAppendState, node)) {
    inputs = std::span(merge->mergeplans, merge->ms_nplans);
  } else if (outerPlanState(node) != nullptr &&
             (IsA(node, ResultState) || IsA(node, IncrementalSortState) ||
              IsA(node, NestLoopState))) {
    inputs = std::span(&outerPlanState(node), 1);
  }
  List* scans = NIL;
  for (PlanState* input : inputs) scans = list_concat(scans, ordered_scans_under(input));
  return scans;
}

// Nothing here has a destructor.
class JoinSearch {
 public:
  JoinSearch(CustomScanState* node, int flags)
      : node_(node),
        spec_(unpack<JoinSpec>(plan()->custom_private, 0)[0]),
        flags_(flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)),
        counts_(ExecInitExprList(plan()->custom_exprs, &node->ss.ps)),
        results_(tuplestore_begin_heap((flags & EXEC_FLAG_BACKWARD) != 0, false, work_mem)),
        result_(ExecInitExtraTupleSlot(node->ss.ps.state,
                                       node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
                                       &TTSOpsMinimalTuple)) {
    node->custom_ps = list_make1(input(kSearchPlan));
    scans_ = steer(input(kSearchPlan), search_);
  }

  // Not through ExecScan(): there is nothing to filter or project, and in older minor releases it
  // gives such a node no rows while an update rechecks a row that was changed concurrently.
  TupleTableSlot* execute() {
    EState* executor = node_->ss.ps.state;
    const ScanDirection direction = executor->es_direction;
    if (!std::exchange(has_started_, true)) {
      executor->es_direction = ForwardScanDirection;
      find_results();
      executor->es_direction = direction;
    }
    // The node above expects the kind of slot that this node declared.
    TupleTableSlot* output = node_->ss.ss_ScanTupleSlot;
    return tuplestore_gettupleslot(results_, ScanDirectionIsForward(direction), false, result_)
               ? ExecCopySlot(output, result_)
               : ExecClearTuple(output);
  }

  void rescan() {
    has_started_ = false;
    ExecClearTuple(result_);
    tuplestore_clear(results_);
    for (PlanState* state : inputs_) {
      Bitmapset* changed = node_->ss.ps.chgParam;
      if (state != nullptr && changed != nullptr) UpdateChangedParamSet(state, changed);
    }
  }

  void close() {
    tuplestore_end(results_);
    if (probe_) probe_->end();
    for (PlanState* state : inputs_) ExecEndNode(state);
  }

  void explain(ExplainState* output) const {
    for (const ScanView* scan : Each<ScanView>(scans_)) {
      if (scan->spec.hides_work) return;
    }
    explain_ways({{"search, then join", searches_},
                  {"join, then sort", sorts_},
                  {"join, then sort, after a search gave up", changes_}},
                 output);
  }

 private:
  const CustomScan* plan() const { return castNode(CustomScan, node_->ss.ps.plan); }

  PlanState* input(JoinPlan which) {
    if (inputs_[which] == nullptr) {
      EState* executor = node_->ss.ps.state;
      MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
      inputs_[which] =
          ExecInitNode(static_cast<Plan*>(list_nth(plan()->custom_plans, which)), executor, flags_);
      if (which == kSamplePlan) steer(inputs_[which], sample_);
      if (which == kSortPlan) probe_.emplace(inputs_[which]);
      MemoryContextSwitchTo(caller);
    }
    return inputs_[which];
  }

  static List* steer(PlanState* input, JoinControl& control) {
    List* scans = ordered_scans_under(input);
    for (ScanView* scan : Each<ScanView>(scans)) {
      scan->finder.join = &control;
      control.table_rows += scan->spec.table_rows;
    }
    control.table_rows = std::max(control.table_rows, 1.0);
    return scans;
  }

  PlanState* rewound(JoinPlan which) {
    PlanState* state = input(which);
    if (std::exchange(has_run_[which], true) && state->chgParam == nullptr) ExecReScan(state);
    return state;
  }

  // LIMIT plus OFFSET, which the node above has found not to be negative. -1 if there is no limit.
  int64 rows_needed() {
    int64 rows = 0;
    for (ExprState* count : Each<ExprState>(counts_)) {
      bool is_null = false;
      const Datum value = ExecEvalExprSwitchContext(count, node_->ss.ps.ps_ExprContext, &is_null);
      if (is_null && count == linitial(counts_)) return -1;
      if (!is_null && __builtin_add_overflow(rows, DatumGetInt64(value), &rows)) return -1;
    }
    return rows;
  }

  void find_results() {
    const int64 needed = rows_needed();
    if (needed >= 0 && plan_search(static_cast<double>(needed))) {
      search_.has_given_up = false;
      hold_rows(rewound(kSearchPlan), needed);
      ++(search_.has_given_up ? changes_ : searches_);
      if (!std::exchange(search_.has_given_up, false)) return;
      tuplestore_clear(results_);
    } else {
      ++sorts_;
    }
    // A sort decides at its rescan whether its result still serves, so it must know the bound by
    // then.
    ExecSetTupleBound(needed, input(kSortPlan));
    if (!has_run_[kSortPlan]) {
      MemoryContext caller = MemoryContextSwitchTo(node_->ss.ps.state->es_query_cxt);
      node_->custom_ps = lappend(node_->custom_ps, input(kSortPlan));
      MemoryContextSwitchTo(caller);
    }
    hold_rows(rewound(kSortPlan), needed);
  }

  void hold_rows(PlanState* source, int64 needed) {
    for (int64 found = 0; found != needed && !search_.has_given_up; ++found) {
      TupleTableSlot* row = ExecProcNode(source);
      if (TupIsNull(row)) break;
      tuplestore_puttupleslot(results_, row);
    }
  }

  double search_time(double rows) const {
    double time = rows * (kRandomRowTime + spec_.join_row_time);
    for (const ScanView* scan : Each<ScanView>(scans_)) time += scan->model.time_to_find(rows);
    return time;
  }

  // Returns false if sorting is the better plan.
  bool plan_search(double needed) {
    if (scans_ == NIL) return false;
    const ScanSpec& first = static_cast<ScanView*>(linitial(scans_))->spec;
    const double row_time = kIndexedRowTime + first.row_times.measure;
    double least_time = spec_.least_sort_time;

    // If the other plan starts from few rows, as of one small tenant, nothing more need be known.
    input(kSortPlan);
    if (probe_->is_possible()) {
      const double entry_time = row_time * std::max(search_.table_rows / probe_->table_rows(), 1.0);
      const double affordable = search_time(needed) / entry_time;
      probe_->begin(false);
      probe_->count_up_to(affordable);
      if (probe_->is_complete() && probe_->count() < affordable) return false;
      least_time += probe_->count() * kIndexedRowTime;
    }
    if (kDrawsByRound[1] * (kRandomRowTime + spec_.join_row_time) >
        std::max(Budget::kStake * spec_.full_sort_time, 2 * kFreeSampleTime)) {
      return false;
    }

    const PassCount sample = sample_joins();
    // The query may raise an error that the plan that sorts would not reach.
    if (sample.passed == 0 && first.needs_witness) return false;
    const double rate = std::max(sample.passed, 0.5) / std::max(sample.tested, 1.0);
    const double sort_time =
        sample.passed > 0
            ? spec_.full_sort_time + rate * search_.table_rows * row_time / spec_.processes
            : least_time;
    search_.pass_rate = rate;
    search_.join_row_time = spec_.join_row_time;
    search_.budget = {sort_time, 0, Budget::kNegligibleTime};
    // With no row in the sample, the search is a gamble that may not pass its stake.
    return search_.budget.is_worth(search_time(needed / rate) /
                                   (sample.passed > 0 ? 1 : Budget::kStake));
  }

  PassCount sample_joins() {
    return count_passing_rows([&](int first, int last, PassCount& count) {
      sample_.first_draw = first;
      sample_.last_draw = last;
      sample_.rows_drawn = 0;
      PlanState* joins = rewound(kSamplePlan);
      // A row may have any number of partners.
      for (int rows = first; rows < last; ++rows) {
        const TupleTableSlot* row = ExecProcNode(joins);
        if (TupIsNull(row)) break;
        count.passed += 1;
      }
      count.tested += sample_.rows_drawn;
    });
  }

  CustomScanState* node_;
  const JoinSpec& spec_;
  int flags_;
  List* counts_;  // of ExprState: LIMIT and OFFSET
  Tuplestorestate* results_;
  TupleTableSlot* result_;

  std::array<PlanState*, kJoinPlans> inputs_{};  // set up when first needed
  std::array<bool, kJoinPlans> has_run_{};
  List* scans_ = NIL;  // of ScanView, in the plan that searches
  JoinControl search_;
  JoinControl sample_;
  std::optional<IndexProbe> probe_;  // of the plan that sorts

  bool has_started_ = false;
  int64 searches_ = 0;
  int64 sorts_ = 0;
  int64 changes_ = 0;
};
static_assert(std::is_trivially_destructible_v<JoinSearch>);

struct JoinNodeState {
  CustomScanState base;
  JoinSearch* search;
};

JoinSearch*& search_of(CustomScanState* node) {
  return reinterpret_cast<JoinNodeState*>(node)->search;
}

const CustomExecMethods kExecMethods = {
    .CustomName = kJoinNodeName,
    .BeginCustomScan =
        [](CustomScanState* node, EState* /*executor*/, int flags) {
          search_of(node) = new (palloc(sizeof(JoinSearch))) JoinSearch(node, flags);
        },
    .ExecCustomScan = [](CustomScanState* node) { return search_of(node)->execute(); },
    .EndCustomScan = [](CustomScanState* node) { search_of(node)->close(); },
    .ReScanCustomScan = [](CustomScanState* node) { search_of(node)->rescan(); },
    .ExplainCustomScan = [](CustomScanState* node, List* /*ancestors*/,
                            ExplainState* output) { search_of(node)->explain(output); },
};

Node* make_state(CustomScan* /*plan*/) {
  auto* state = keep(JoinNodeState{});
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = &kExecMethods;
  return as_node(state);
}

const CustomScanMethods kScanMethods = {kJoinNodeName, make_state};

}  // namespace

void register_join_node() { RegisterCustomScanMethods(&kScanMethods); }

}  // namespace metricdb::pg
