// Where the server's planner calls in.
#include "pg/planner/charges.h"
#include "pg/planner/cursors.h"
#include "pg/planner/join_search.h"
#include "pg/planner/paths.h"
#include "pg/planner/planner.h"
#include "pg/planner/row_counts.h"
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

void add_metric_paths(PlannerInfo* root, RelOptInfo* table) {
  List* uses = NIL;
  bool has_ranges = false;
  for (IndexOptInfo* info : Each<IndexOptInfo>(table->indexlist)) {
    if (!can_use(info)) continue;
    IndexUse* use = keep(match_index(root, info));
    estimate_ranges(root, use->index, use->ranges, true);
    has_ranges = has_ranges || use->ranges != NIL;
    uses = lappend(uses, use);
  }
  if (uses == NIL || has_current_of(table)) return;
  if (has_ranges) correct_rows(root, table);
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
