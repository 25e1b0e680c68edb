#include "pg/planner/fallback.h"

#include "pg/planner/fallback_node.h"
#include "pg/planner/ordering.h"

extern "C" {
#include <catalog/pg_class.h>
#include <nodes/extensible.h>
#include <optimizer/clauses.h>
#include <optimizer/cost.h>
#include <parser/parsetree.h>
}

namespace metricdb::pg {
namespace {

// A scan that reads everything must cost this many sorts to need a way out.
constexpr double kLeastRisk = 2;
// What may be spent without a result, in sorts. The node allows more as results arrive.
constexpr double kStake = 0.05;
// Chance alone should not end a scan that goes as planned, so it may miss this many results.
constexpr double kLeastMissedResults = 3;
constexpr double kLeastMissedShare = 0.4;

// Other scans have plans or connections of their own, which cannot be made twice.
bool scans_only_tables(const PlannerInfo* root) {
  for (const RelOptInfo* table : std::span(root->simple_rel_array, root->simple_rel_array_size)) {
    if (table == nullptr) continue;
    const RangeTblEntry* entry = planner_rt_fetch(table->relid, root);
    if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_FOREIGN_TABLE ||
        entry->tablesample != nullptr) {
      return false;
    }
  }
  return true;
}

// By now a subquery in an expression is a plan, which the query's own tree does not show.
bool calls_volatile_functions(const PlannerInfo* root) {
  for (const PlannerInfo* subquery : Each<PlannerInfo>(root->glob->subroots)) {
    if (subquery != nullptr && contain_volatile_functions(as_node(subquery->parse))) return true;
  }
  return contain_volatile_functions(as_node(root->parse));
}

// True if running part of the query and starting again changes nothing.
bool can_start_again(PlannerInfo* root) {
  Query* query = root->parse;
  return limit_counts_scanned_rows(root) && query->limitOption != LIMIT_OPTION_WITH_TIES &&
         query->commandType == CMD_SELECT && query->rowMarks == NIL && scans_only_tables(root) &&
         !contain_subplans(query->limitCount) && !contain_subplans(query->limitOffset) &&
         !calls_volatile_functions(root);
}

// The server would have the node read such a parameter from a row, even for its LIMIT.
bool returns_parameter(const Path* path) {
  for (Node* column : Each<Node>(path->pathtarget->exprs)) {
    if (!IsA(column, Const) && !contain_var_clause(column)) return true;
  }
  return false;
}

bool has_constant_limit(const Query* query) {
  return IsA(query->limitCount, Const) &&
         (query->limitOffset == nullptr || IsA(query->limitOffset, Const));
}

bool is_disabled(const Path* path) {
#if PG_VERSION_NUM >= 180000
  return path->disabled_nodes > 0;
#else
  return path->total_cost >= disable_cost;
#endif
}

Plan* make_plan(PlannerInfo* root, RelOptInfo* /*ordered*/, CustomPath* path, List* targets,
                List* /*clauses*/, List* plans) {
  return make_fallback_node(targets, plans, root->parse->limitCount, root->parse->limitOffset,
                            intVal(linitial(path->custom_private)));
}

const CustomPathMethods kPathMethods = {kFallbackName, make_plan, nullptr};

Path* with_fallback(RelOptInfo* ordered, Path* search, Path* sort) {
  double scanned_rows = 0;
  double least_budget = 0;
  bool filtered = false;
  for (const IndexPath* scan : Each<IndexPath>(ordered_scans_under(search))) {
    const OrderedSearch& planned = search_of(scan);
    scanned_rows += scan->indexselectivity * scan->path.parent->tuples;
    const double missed =
        std::max(kLeastMissedResults, kLeastMissedShare * planned.planned_results);
    least_budget = std::max(least_budget, planned.expected_rows(missed));
    filtered = filtered || planned.filtered;
  }
  if (!filtered || search->total_cost < kLeastRisk * sort->total_cost) return search;
  const double row_cost = (search->total_cost - search->startup_cost) / std::max(scanned_rows, 1.0);
  const double budget = std::max(kStake * sort->total_cost / row_cost, least_budget);
  if (budget >= scanned_rows || budget >= PG_INT32_MAX) return search;

  CustomPath* path = makeNode(CustomPath);
  path->path = *search;
  path->path.type = T_CustomPath;
  path->path.pathtype = T_CustomScan;
  path->path.parent = ordered;
  path->path.parallel_safe = false;
  path->custom_paths = list_make2(search, sort);
  path->custom_private = list_make1(makeInteger(static_cast<int>(std::ceil(budget))));
  path->methods = &kPathMethods;
  return &path->path;
}

}  // namespace

void add_fallbacks(PlannerInfo* root, RelOptInfo* ordered) {
  // The list starts with the path that is cheapest to run to its end.
  auto* sort = static_cast<Path*>(linitial(ordered->pathlist));
  if (list_length(ordered->pathlist) == 1 || ordered_scans_under(sort) != NIL ||
      is_disabled(sort) || !can_start_again(root) ||
      (returns_parameter(sort) && !has_constant_limit(root->parse))) {
    return;
  }
  for (int i = 1; i < list_length(ordered->pathlist); ++i) {
    void*& path = lfirst(list_nth_cell(ordered->pathlist, i));
    path = with_fallback(ordered, static_cast<Path*>(path), sort);
  }
}

}  // namespace metricdb::pg
