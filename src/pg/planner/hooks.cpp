// Where the server's planner calls in.
#include "pg/planner/charges.h"
#include "pg/planner/cursors.h"
#include "pg/planner/join_search.h"
#include "pg/planner/paths.h"
#include "pg/planner/plan_cache.h"
#include "pg/planner/planner.h"
#include "pg/planner/row_counts.h"
#include "pg/planner/selectivity.h"
#include "pg/planner/tables.h"
#include "pg/planner/unusable_indexes.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/paths.h>
#include <optimizer/planner.h>
}

namespace metricdb::pg {
namespace {

set_rel_pathlist_hook_type next_table_hook = nullptr;
create_upper_paths_hook_type next_upper_hook = nullptr;

bool can_use(const IndexOptInfo* info) {
  return is_metric_index(info) && (info->indpred == NIL || info->predOK);
}

// Only the server's own scan can find a cursor's row.
bool has_current_of(const RelOptInfo* table) {
  for (const RestrictInfo* clause : Each<RestrictInfo>(table->baserestrictinfo)) {
    if (IsA(clause->clause, CurrentOfExpr)) return true;
  }
  return false;
}

// An estimate takes as long as a small query, and some scans would be chosen whatever it said.
bool needs_estimates(PlannerInfo* root, const IndexUse& use) {
  constexpr Cost kSmallScanCost = 1000;  // some hundreds of rows, by another index
  const RelOptInfo* table = use.index.table();
  const auto* cheapest = static_cast<Path*>(linitial(table->pathlist));
  const bool reads_few_rows = cheapest->pathtype != T_SeqScan && cheapest->param_info == nullptr &&
                              cheapest->total_cost < kSmallScanCost;
  return is_joined(root, table) || !(reads_few_rows || (use.ordering && use.ordering->stops_early));
}

void add_metric_paths(PlannerInfo* root, RelOptInfo* table) {
  List* uses = NIL;
  bool has_estimates = false;
  for (IndexOptInfo* info : Each<IndexOptInfo>(table->indexlist)) {
    if (!can_use(info)) continue;
    IndexUse* use = keep(match_index(root, info));
    if (use->ranges != NIL && needs_estimates(root, *use)) {
      estimate_ranges(root, use->index, use->ranges, true);
      has_estimates = true;
    } else {
      for (Range* range : Each<Range>(use->ranges)) range->in_radius = guessed_share(use->index);
    }
    uses = lappend(uses, use);
  }
  if (uses == NIL || has_current_of(table)) return;
  if (has_estimates) correct_rows(root, table);
  charge_for_ranges(root, table, uses);
  add_scan_paths(root, table, uses);
}

void on_table_paths(PlannerInfo* root, RelOptInfo* table, Index position, RangeTblEntry* entry) {
  if (table->indexlist != NIL && !entry->inh && entry->tablesample == nullptr &&
      !IS_DUMMY_REL(table) && (enable_indexscan || enable_bitmapscan)) {
    add_metric_paths(root, table);
  }
  if (next_table_hook != nullptr) next_table_hook(root, table, position, entry);
}

void on_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                    RelOptInfo* output, void* extra) {
  if (stage == UPPERREL_ORDERED) materialize_ordered_paths(root, output);
  if (stage == UPPERREL_FINAL) charge_alternative_costs(root, output);
  if (next_upper_hook != nullptr) next_upper_hook(root, stage, input, output, extra);
}

}  // namespace

// The library loads when the planner opens a metric index, which is in time for all these hooks.
void install_planner_hooks() {
  hide_unusable_indexes();
  install_join_search_hook();
  next_table_hook = set_rel_pathlist_hook;
  set_rel_pathlist_hook = on_table_paths;
  next_upper_hook = create_upper_paths_hook;
  create_upper_paths_hook = on_upper_paths;
}

}  // namespace metricdb::pg
