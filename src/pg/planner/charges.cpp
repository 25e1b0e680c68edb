#include "pg/planner/charges.h"

#include "pg/planner/costs.h"
#include "pg/planner/paths.h"
#include "pg/planner/row_counts.h"
#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
}

namespace metricdb::pg {
namespace {

// The server expects each list of paths to be in this order.
int by_total_cost(const ListCell* a, const ListCell* b) {
  return compare_path_costs(static_cast<Path*>(lfirst(a)), static_cast<Path*>(lfirst(b)),
                            TOTAL_COST);
}

// The rows for which `path` evaluates something, if its table's conditions leave `rows` for that.
double rows_reaching(PlannerInfo* root, const Path* path, double rows) {
  const RelOptInfo* table = path->parent;
  if (path->param_info == nullptr) return rows * path->rows / table->rows;  // a worker's share
  for (RestrictInfo* clause : Each<RestrictInfo>(path->param_info->ppi_clauses)) {
    rows *= scan_selectivity(root, table, clause);
  }
  return rows;
}

void charge_rows(PlannerInfo* root, RelOptInfo* table, double rows, Cost row_cost) {
  for (List* paths : {table->pathlist, table->partial_pathlist}) {
    for (Path* path : Each<Path>(paths))
      path->total_cost += row_cost * rows_reaching(root, path, rows);
    list_sort(paths, by_total_cost);
  }
}

// Every plan computes the distance for the rows that cheaper conditions leave.
double measured_rows(PlannerInfo* root, const RelOptInfo* table, List* ranges) {
  List* others = list_difference_ptr(table->baserestrictinfo, ranges);
  return table->tuples * clauselist_selectivity(root, others, 0, JOIN_INNER, nullptr);
}

}  // namespace

void charge_for_ranges(PlannerInfo* root, RelOptInfo* table, List* uses) {
  List* charged = NIL;
  Cost highest = 0;
  for (const IndexUse* use : Each<IndexUse>(uses)) {
    for (const Range* range : Each<Range>(use->ranges)) {
      if (list_member_ptr(charged, range->clause)) continue;
      charged = lappend(charged, range->clause);
      const Cost cost = undeclared_cost(root, use->index, range->measure);
      QualCost declared;
      cost_qual_eval_node(&declared, as_node(range->clause->clause), root);
      for (RestrictInfo* clause : Each<RestrictInfo>(with_parents(root, table, range->clause))) {
        clause->eval_cost = {declared.startup, declared.per_tuple + cost};
      }
      if (list_member_ptr(table->baserestrictinfo, range->clause)) {
        highest = std::max(highest, cost);
        table->baserestrictcost.per_tuple += cost;
      }
    }
  }
  if (highest > 0) charge_rows(root, table, measured_rows(root, table, charged), highest);
}

void charge_for_ordering(PlannerInfo* root, RelOptInfo* table, List* uses) {
  for (const IndexUse* use : Each<IndexUse>(uses)) {
    if (use->ordering && !is_joined(root, table)) {
      return charge_rows(root, table, table->rows,
                         undeclared_cost(root, use->index, use->ordering->measure));
    }
  }
}

}  // namespace metricdb::pg
