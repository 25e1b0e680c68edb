#include "pg/planner/charges.h"

#include "pg/planner/costs.h"
#include "pg/planner/paths.h"
#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
}

namespace metricdb::pg {
namespace {

// What a join keeps is a rougher guess than what a filter keeps, and more often tied to distance.
constexpr double kJoinRisk = 2;

// The server expects each list of paths to be in this order.
int by_total_cost(const ListCell* a, const ListCell* b) {
  return compare_path_costs(static_cast<Path*>(lfirst(a)), static_cast<Path*>(lfirst(b)),
                            TOTAL_COST);
}

void charge_rows(RelOptInfo* relation, Cost row_cost) {
  for (List* paths : {relation->pathlist, relation->partial_pathlist}) {
    for (Path* path : Each<Path>(paths)) path->total_cost += row_cost * path->rows;
    list_sort(paths, by_total_cost);
  }
}

Cost startup_cost_of(PlannerInfo* root, IndexPath* scan) {
  Cost startup = 0;
  Cost total = 0;
  Selectivity selectivity = 0;
  double correlation = 0;
  double pages = 0;
  estimate_cost(root, scan, 1, &startup, &total, &selectivity, &correlation, &pages);
  return startup;
}

// Every plan computes the distance for the rows that cheaper conditions leave.
double calls_per_row(PlannerInfo* root, const RelOptInfo* table, List* ranges) {
  List* others = list_difference_ptr(table->baserestrictinfo, ranges);
  return table->tuples * clauselist_selectivity(root, others, 0, JOIN_INNER, nullptr) / table->rows;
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
  if (highest > 0) charge_rows(table, highest * calls_per_row(root, table, charged));
}

void charge_for_ordering(PlannerInfo* root, RelOptInfo* table, List* uses) {
  for (const IndexUse* use : Each<IndexUse>(uses)) {
    if (use->ordering && !is_joined(root, table)) {
      return charge_rows(table, undeclared_cost(root, use->index, use->ordering->measure));
    }
  }
}

void charge_for_join_ordering(PlannerInfo* root, RelOptInfo* ordered, const IndexPath* scan) {
  const MetricIndex index = describe_index(scan->indexinfo);
  const auto ordering = match_ordering(root, index);
  if (!ordering) return;
  const Cost row_cost = undeclared_cost(root, index, ordering->measure);
  for (Path* path : Each<Path>(ordered->pathlist)) {
    List* scans = ordered_scans_under(path);
    // A sort needs every key before its first row.
    if (scans == NIL) path->startup_cost += row_cost * path->rows;
    for (IndexPath* input : Each<IndexPath>(scans)) {
      const Cost extra =
          kJoinRisk * std::max(startup_cost_of(root, input) - input->path.startup_cost, 0.0);
      path->startup_cost += extra;
      path->total_cost += extra;
    }
  }
  charge_rows(ordered, row_cost);
}

void discount_for_cursor(PlannerInfo* root, RelOptInfo* ordered) {
  constexpr double kFetchedRows = 100;
  const double share = root->tuple_fraction;
  if (root->parse->limitCount != nullptr || share <= 0 || share >= 1) return;
  for (Path* path : Each<Path>(ordered->pathlist)) {
    if (ordered_scans_under(path) == NIL) continue;
    const double factor = std::min(kFetchedRows / (share * path->rows), 1.0);
    path->total_cost = path->startup_cost + factor * (path->total_cost - path->startup_cost);
  }
  list_sort(ordered->pathlist, by_total_cost);
}

}  // namespace metricdb::pg
