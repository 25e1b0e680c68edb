#include "pg/exec/scan_node.h"

#include "pg/exec/explain.h"
#include "pg/exec/row_history.h"
#include "pg/exec/row_keys.h"
#include "pg/exec/row_sorter.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/extensible.h>
}

namespace metricdb::pg {
namespace {

// Ties are broken among at least so many rows at a time, once the LIMIT is past or if there is
// none.
constexpr double kRowsSortedTogether = 32;

// Puts the rows of a RowFinder in order, and stops at the limit. Nothing here has a destructor.
class MetricScan {
 public:
  MetricScan(CustomScanState* node, int flags)
      : node_(node),
        rows_(&node->ss,
              unpack<ScanSpec>(plan_of(node).custom_private, kScanPart)[0].leading_quals),
        operands_(node),
        order_(operands_.spec.order),
        finder_(node, flags, operands_, rows_),
        memory_(
            AllocSetContextCreate(CurrentMemoryContext, "metricdb scan", ALLOCSET_SMALL_SIZES)) {
    if (order_.sort_keys.count > 1) ties_.emplace(operands_, score());
    if (order_.limit_kind == LimitKind::kGroups) {
      group_limit_.emplace(operands_, score(), order_.group_keys.of(operands_.keys));
    }
    if ((flags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_REWIND)) != 0) history_.emplace(node->ss.ps.state);
  }

  TupleTableSlot* execute() {
    if (is_rechecking()) {
      return ExecScan(
          &node_->ss, [](ScanState*) -> TupleTableSlot* { return nullptr; }, recheck);
    }
    if (!history_) return next();
    const bool is_forward = ScanDirectionIsForward(node_->ss.ps.state->es_direction);
    if (const auto id = history_->step(is_forward)) return rows_.project(*id);
    TupleTableSlot* row = is_forward ? next() : nullptr;
    if (row == nullptr) return ExecClearTuple(node_->ss.ss_ScanTupleSlot);
    history_->add(returned_id_);
    return row;
  }

  void rescan() {
    ExecScanReScan(&node_->ss);
    // A second run might take another method, and return the same rows in another order.
    if (history_ && node_->ss.ps.chgParam == nullptr) return history_->rewind();
    finder_.stop();
    if (sorter_) sorter_->end();
    if (history_) history_->clear();
    MemoryContextReset(memory_);
    has_started_ = false;
  }

  void close() {
    if (sorter_) sorter_->end();
    if (history_) history_->close();
    finder_.close();
    rows_.close();
  }

  Operands& operands() { return operands_; }
  RowFinder& finder() { return finder_; }

 private:
  const KeySpec& score() const { return operands_.keys[order_.sort_keys.first]; }

  void start() {
    has_started_ = true;
    is_past_limit_ = false;
    returned_ = 0;
    held_row_.reset();
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    results_ = operands_.row_count(order_.limit, order_.offset);
    if (group_limit_ && results_) group_limit_->begin(*results_, memory_);
    finder_.start(results_);
    MemoryContextSwitchTo(caller);
  }

  std::optional<double> rows_left() const {
    if (order_.limit_kind != LimitKind::kRows || !results_) return {};
    return *results_ - returned_;
  }

  TupleTableSlot* next() {
    if (!has_started_) start();
    if (rows_left().value_or(1) <= 0) return nullptr;
    TupleTableSlot* row = sorter_ ? sorter_->next() : nullptr;
    if (row == nullptr) {
      if (!find_row()) return nullptr;
      if (!needs_sorting()) {
        returned_ += 1;
        returned_id_ = rows_.id();
        return ExecProject(node_->ss.ps.ps_ProjInfo);
      }
      sort_rows();
      row = sorter_->next();
    }
    returned_ += 1;
    returned_id_ = sorter_->id();
    return row;
  }

  // Puts a row in the scan's slot.
  bool find_row() {
    if (const auto held = std::exchange(held_row_, std::nullopt)) {
      rows_.fetch_again(*held);
      return true;
    }
    if (!is_past_limit_ && finder_.next()) {
      is_past_limit_ =
          group_limit_ && results_ && finder_.is_searching() && !group_limit_->admits_current_row();
      if (!is_past_limit_) return true;
    }
    ExecClearTuple(node_->ss.ss_ScanTupleSlot);
    return false;
  }

  bool needs_sorting() const {
    return order_.claims_order && !finder_.is_sampling() && (!finder_.is_searching() || ties_);
  }

  // Starts with the row in the slot. Rows that come in order of distance are taken up to the end of
  // a tie, and others all.
  void sort_rows() {
    if (!sorter_) {
      MemoryContext caller = MemoryContextSwitchTo(node_->ss.ps.state->es_query_cxt);
      sorter_.emplace(&node_->ss, operands_, rows_);
      MemoryContextSwitchTo(caller);
    }
    sorter_->begin(rows_left());
    const double expected = results_.value_or(order_.planned_results) - returned_;
    const double wanted = expected >= 1 ? std::floor(expected) : kRowsSortedTogether;
    double count = 0;
    do {
      const bool is_in_order = finder_.is_searching() && ties_;
      if (is_in_order && count >= wanted && !ties_->current_row_ties()) {
        held_row_ = rows_.id();
        break;
      }
      sorter_->add_current_row();
      if (++count == wanted && is_in_order) ties_->remember_current_row(memory_);
    } while (find_row());
    sorter_->sort();
  }

  // True while an UPDATE or a row lock tests this table's row again, after a concurrent change.
  bool is_rechecking() const {
    const EPQState* recheck = node_->ss.ps.state->es_epq_active;
    const size_t table = plan_of(node_).scan.scanrelid - 1;
    return recheck != nullptr &&
           (recheck->relsubs_done[table] || recheck->relsubs_slot[table] != nullptr ||
            recheck->relsubs_rowmark[table] != nullptr);
  }

  static bool recheck(ScanState* node, TupleTableSlot* row);

  CustomScanState* node_;
  TableReader rows_;
  Operands operands_;
  const OrderSpec& order_;
  RowFinder finder_;
  std::optional<RowSorter> sorter_;
  std::optional<TieFinder> ties_;  // if there are more sort keys than the distance
  std::optional<GroupLimit> group_limit_;
  std::optional<RowHistory> history_;  // if the scan may be read backwards or rewound

  // From one rescan to the next.
  MemoryContext memory_;
  bool has_started_ = false;
  bool is_past_limit_ = false;
  std::optional<double> results_;  // LIMIT plus OFFSET
  double returned_ = 0;
  RowId returned_id_ = 0;
  std::optional<RowId> held_row_;  // the first after a tie
};
static_assert(std::is_trivially_destructible_v<MetricScan>);

struct ScanNodeState {
  CustomScanState base;
  MetricScan* scan;
};

MetricScan& scan_of(void* node) { return *static_cast<ScanNodeState*>(node)->scan; }

// ExecScan() tests the other conditions.
bool MetricScan::recheck(ScanState* node, TupleTableSlot* row) {
  node->ps.ps_ExprContext->ecxt_scantuple = row;
  return scan_of(node).rows_.passes_leading_quals();
}

const CustomExecMethods kExecMethods = {
    .CustomName = kScanNodeName,
    .BeginCustomScan =
        [](CustomScanState* node, EState* /*executor*/, int flags) {
          reinterpret_cast<ScanNodeState*>(node)->scan =
              new (palloc(sizeof(MetricScan))) MetricScan(node, flags);
        },
    .ExecCustomScan = [](CustomScanState* node) { return scan_of(node).execute(); },
    .EndCustomScan = [](CustomScanState* node) { scan_of(node).close(); },
    .ReScanCustomScan =
        [](CustomScanState* node) {
          scan_of(node).rescan();
          for (PlanState* child : Each<PlanState>(node->custom_ps)) {
            if (node->ss.ps.chgParam != nullptr) UpdateChangedParamSet(child, node->ss.ps.chgParam);
          }
        },
    .ExplainCustomScan =
        [](CustomScanState* node, List* ancestors, ExplainState* output) {
          explain_scan(node, scan_of(node).operands(), scan_of(node).finder().totals(), ancestors,
                       output);
        },
};

Node* make_state(CustomScan* /*plan*/) {
  auto* state = keep(ScanNodeState{});
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = &kExecMethods;
  return as_node(state);
}

const CustomScanMethods kScanMethods = {kScanNodeName, make_state};

}  // namespace

void register_scan_node() { RegisterCustomScanMethods(&kScanMethods); }

RowFinder* finder_of(PlanState* node) {
  auto* custom = METRICDB_AS(CustomScanState, node);
  return custom != nullptr && custom->methods == &kExecMethods ? &scan_of(node).finder() : nullptr;
}

}  // namespace metricdb::pg
