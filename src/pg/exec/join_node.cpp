#include "pg/exec/join_node.h"

#include "pg/exec/explain.h"
#include "pg/exec/pass_rate.h"
#include "pg/exec/row_keys.h"
#include "pg/exec/scan_node.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/extensible.h>
#include <utils/tuplestore.h>
}

namespace metricdb::pg {
namespace {

// The scans with which the plan that searches starts, as RowFinder.
List* first_scans_of(PlanState* node) {
  if (RowFinder* finder = finder_of(node)) return list_make1(finder);
  auto* merge = METRICDB_AS(MergeAppendState, node);
  if (merge == nullptr)
    return outerPlanState(node) != nullptr ? first_scans_of(outerPlanState(node)) : NIL;
  List* scans = NIL;
  for (PlanState* input : std::span(merge->mergeplans, merge->ms_nplans)) {
    scans = list_concat(scans, first_scans_of(input));
  }
  return scans;
}

// Nothing here has a destructor.
class JoinSearch {
 public:
  JoinSearch(CustomScanState* node, int flags)
      : node_(node),
        spec_(unpack<JoinSpec>(plan_of(node).custom_private, 0)[0]),
        flags_(flags & ~EXEC_FLAG_REWIND),
        expressions_(node),
        memory_(AllocSetContextCreate(CurrentMemoryContext, "metricdb join", ALLOCSET_SMALL_SIZES)),
        held_(tuplestore_begin_heap(false, false, work_mem)),
        held_row_(ExecInitExtraTupleSlot(node->ss.ps.state, output()->tts_tupleDescriptor,
                                         &TTSOpsMinimalTuple)),
        search_{set_up(linitial(plan_of(node).custom_plans))},
        scans_(first_scans_of(search_.plan)) {
    node->custom_ps = list_make1(search_.plan);
    for (RowFinder* scan : Each<RowFinder>(scans_)) {
      scan->join = &control_;
      control_.table_rows += scan->spec().table_rows;
    }
    control_.table_rows = std::max(control_.table_rows, 1.0);
    control_.join_row_time = spec_.join_row_time;
    if (spec_.limit_kind == LimitKind::kGroups) {
      const std::span<const KeySpec> keys = unpack<KeySpec>(plan_of(node).custom_private, 1);
      group_limit_.emplace(expressions_, spec_.score.of(keys)[0], spec_.group_keys.of(keys));
    }
    expressions_.context()->ecxt_scantuple = output();
  }

  // Not through ExecScan(): there is nothing to filter or project, and in older minor releases it
  // gives such a node no rows while an update rechecks a row that was changed concurrently.
  TupleTableSlot* execute() {
    if (!std::exchange(has_started_, true)) start();
    if (uses_alternative_) return pass_on(ExecProcNode(alternative_.plan));
    tuplestore_gettupleslot(held_, true, false, held_row_);
    return pass_on(held_row_);
  }

  void rescan() {
    has_started_ = false;
    ExecClearTuple(held_row_);
    tuplestore_clear(held_);
    MemoryContextReset(memory_);
    Bitmapset* changed = node_->ss.ps.chgParam;
    for (PlanState* plan : {search_.plan, alternative_.plan}) {
      if (plan != nullptr && changed != nullptr) UpdateChangedParamSet(plan, changed);
    }
  }

  void close() {
    tuplestore_end(held_);
    if (counter_) counter_->end();
    ExecEndNode(search_.plan);
    ExecEndNode(alternative_.plan);
  }

  void explain(ExplainState* output) const {
    for (const RowFinder* scan : Each<RowFinder>(scans_)) {
      if (scan->spec().hides_work) return;
    }
    explain_ways({{"metric index", searches_},
                  {"other plan", alternatives_},
                  {"metric index, then other plan", changes_}},
                 output);
  }

 private:
  struct Input {
    PlanState* plan = nullptr;
    bool has_run = false;

    PlanState* rewound() {
      if (std::exchange(has_run, true) && plan->chgParam == nullptr) ExecReScan(plan);
      return plan;
    }
  };

  TupleTableSlot* output() const { return node_->ss.ss_ScanTupleSlot; }

  // The node above expects the kind of slot that this node declared.
  TupleTableSlot* pass_on(TupleTableSlot* row) const {
    ExecClearTuple(output());
    if (TupIsNull(row)) return nullptr;
    slot_getallattrs(row);
    const int columns = output()->tts_tupleDescriptor->natts;
    std::copy_n(row->tts_values, columns, output()->tts_values);
    std::copy_n(row->tts_isnull, columns, output()->tts_isnull);
    return ExecStoreVirtualTuple(output());
  }

  PlanState* set_up(void* plan) const {
    EState* executor = node_->ss.ps.state;
    MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
    PlanState* state = ExecInitNode(static_cast<Plan*>(plan), executor, flags_);
    MemoryContextSwitchTo(caller);
    return state;
  }

  void start() {
    if (alternative_.plan == nullptr) {
      alternative_.plan = set_up(lsecond(plan_of(node_).custom_plans));
      counter_.emplace(alternative_.plan);
    }
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    const std::optional<double> results = expressions_.row_count(spec_.limit, spec_.offset);
    MemoryContextSwitchTo(caller);

    const bool is_range = spec_.limit_kind == LimitKind::kHint;
    const bool searches = (is_range || results) && should_search(results.value_or(0));
    uses_alternative_ = !searches || !hold_results(results.value_or(kInfinity));
    ++(!searches ? alternatives_ : uses_alternative_ ? changes_ : searches_);
    if (!uses_alternative_) return;
    // EXPLAIN shows that plan only if it has run.
    caller = MemoryContextSwitchTo(node_->ss.ps.state->es_query_cxt);
    node_->custom_ps = list_append_unique_ptr(node_->custom_ps, alternative_.rewound());
    MemoryContextSwitchTo(caller);
  }

  // Returns false if the search gives up.
  bool hold_results(double results) {
    control_.last_draw = 0;
    control_.has_given_up = false;
    if (group_limit_) group_limit_->begin(results, memory_);
    PlanState* plan = search_.rewound();
    for (double held = 0; group_limit_ || held < results; ++held) {
      ResetExprContext(expressions_.context());
      TupleTableSlot* row = pass_on(ExecProcNode(plan));
      if (row == nullptr || control_.has_given_up ||
          (group_limit_ && !group_limit_->admits_current_row())) {
        break;
      }
      tuplestore_puttupleslot(held_, row);
    }
    return !control_.has_given_up;
  }

  // If the joins keep `rate` of the rows.
  double search_time(double results, double rate) const {
    double time = 0;
    for (const RowFinder* scan : Each<RowFinder>(scans_)) {
      time += scan->expected_time(scan->spec().order.rows_for(results) / rate);
    }
    return time;
  }

  // Sets the search's budget.
  bool should_search(double results) {
    if (scans_ == NIL) return false;
    const ScanSpec& scan = static_cast<RowFinder*>(linitial(scans_))->spec();
    const double row_time = kIndexedRowTime + scan.row_times.distance;
    double alternative_time = spec_.least_alternative_time;

    // If the other plan starts from few rows, as of one small tenant, nothing more need be known.
    if (counter_->is_possible()) {
      const double entry_time =
          row_time * std::max(control_.table_rows / counter_->table_rows(), 1.0);
      const double affordable = search_time(results, 1) / entry_time;
      counter_->begin(false);
      counter_->count_up_to(affordable);
      if (counter_->is_complete() && counter_->count() < affordable) return false;
      alternative_time += counter_->count() * kIndexedRowTime;
    }

    const PassCount sample = sample_joins();
    // The query may raise an error that the other plan would not reach.
    if (sample.passed == 0 && scan.needs_witness) return false;
    const double rate = std::max(sample.passed, 0.5) / std::max(sample.tested, 1.0);
    if (sample.passed > 0) {
      alternative_time =
          spec_.full_alternative_time + rate * control_.table_rows * row_time / spec_.processes;
    }
    control_.pass_rate = std::min(rate, 1.0);
    control_.budget = {alternative_time, 0,
                       searches_ + changes_ == 0 ? Budget::kNegligibleTime : 0};
    // With no row in the sample, the search is a gamble that may not pass its stake.
    return control_.budget.is_worth(search_time(results, control_.pass_rate) /
                                    (sample.passed > 0 ? 1 : Budget::kStake));
  }

  PassCount sample_joins() {
    return count_passing_rows([&](int first, int last, PassCount& count) {
      control_.first_draw = first;
      control_.last_draw = last;
      control_.rows_drawn = 0;
      PlanState* joins = search_.rewound();
      // A row may have any number of partners.
      for (int rows = first; rows < last && pass_on(ExecProcNode(joins)) != nullptr; ++rows) {
        count.passed += 1;
      }
      count.tested += control_.rows_drawn;
    });
  }

  CustomScanState* node_;
  const JoinSpec& spec_;
  int flags_;
  Expressions expressions_;
  MemoryContext memory_;  // until the next rescan
  Tuplestorestate* held_;
  TupleTableSlot* held_row_;
  std::optional<GroupLimit> group_limit_;

  Input search_;
  List* scans_;  // of RowFinder
  JoinControl control_;
  Input alternative_;
  std::optional<EntryCounter> counter_;  // of the other plan

  bool has_started_ = false;
  bool uses_alternative_ = false;
  int64 searches_ = 0;
  int64 alternatives_ = 0;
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
