#include "pg/planner/unusable_indexes.h"

#include "pg/am/trust.h"
#include "pg/planner/guards.h"
#include "pg/planner/metric_index.h"

extern "C" {
#include <optimizer/plancat.h>
}

namespace metricdb::pg {
namespace {

get_relation_info_hook_type next_hook = nullptr;

bool is_distrusted(const IndexOptInfo* info) {
  if (info->hypothetical) return false;
  Relation index = index_open(info->indexoid, NoLock);
  const bool distrusted = !may_plan(index);
  index_close(index, NoLock);
  return distrusted;
}

void on_relation_info(PlannerInfo* root, Oid table_id, bool is_parent, RelOptInfo* table) {
  ListCell* cell = nullptr;
  foreach (cell, table->indexlist) {
    const auto* info = lfirst_node(IndexOptInfo, cell);
    // With an index, partitions may be merged or probed in turns, and not read one after another.
    if (is_metric_index(info) &&
        (is_distrusted(info) ||
         (IS_OTHER_REL(table) && has_unshareable_subplan(root, expressions_of(root->parse))))) {
      table->indexlist = foreach_delete_current(table->indexlist, cell);
    }
  }
  if (next_hook != nullptr) next_hook(root, table_id, is_parent, table);
}

}  // namespace

// The server opens a table's indexes, which loads this library, just before it calls the hook.
void hide_unusable_indexes() {
  next_hook = get_relation_info_hook;
  get_relation_info_hook = on_relation_info;
}

}  // namespace metricdb::pg
