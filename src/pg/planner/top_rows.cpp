#include "pg/planner/top_rows.h"

#include "pg/planner/numbers.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_aggregate.h>
#include <parser/parsetree.h>
#include <utils/fmgroids.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

bool groups_rows(const PlannerInfo* root) {
  const Query* query = root->parse;
  return query->groupClause != NIL || query->groupingSets != NIL || query->hasAggs ||
         root->hasHavingQual;
}

std::optional<TopRows> own_top_rows(const Query* query) {
  if (query->sortClause == NIL || query->limitCount == nullptr || query->rowMarks != NIL) return {};
  auto* order = linitial_node(SortGroupClause, query->sortClause);
  return TopRows{get_sortgroupclause_expr(order, query->targetList), order, query->limitCount,
                 query->limitOffset};
}

// Other subqueries are planned before the outer query has listed its tables.
bool reads_all_of_one_subquery(const PlannerInfo* outer) {
  if (outer == nullptr || outer->simple_rel_array == nullptr) return false;
  int only = 0;
  if (!bms_get_singleton_member(outer->all_baserels, &only)) return false;
  const RangeTblEntry* entry = planner_rt_fetch(only, outer);
  return entry->rtekind == RTE_SUBQUERY && !entry->inh &&
         outer->simple_rel_array[only]->baserestrictinfo == NIL;
}

// The aggregates or the window functions of the select list.
List* calls_of_kind(const Query* query, NodeTag kind) {
  List* calls = NIL;
  for (Node* item : Each<Node>(pull_var_clause(
           as_node(query->targetList),
           PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS | PVC_RECURSE_PLACEHOLDERS))) {
    if (nodeTag(item) == kind) calls = lappend(calls, item);
  }
  return calls;
}

// The operator by which min() or max() takes the first value. Invalid for other aggregates.
Oid sort_operator_of(const Aggref* aggregate) {
  HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
  if (row == nullptr) return InvalidOid;
  const Oid op = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row))->aggsortop;
  ReleaseSysCache(row);
  return op;
}

Node* aggregated_best(const PlannerInfo* root, const TopRows& top) {
  const Query* query = root->parse;
  auto* best = METRICDB_AS(Aggref, top.key);
  if (best == nullptr || query->groupClause == NIL || query->groupingSets != NIL ||
      query->havingQual != nullptr || query->distinctClause != NIL || best->aggfilter != nullptr ||
      list_length(best->args) != 1 || sort_operator_of(best) != top.order->sortop) {
    return nullptr;
  }
  for (const Aggref* other : Each<Aggref>(calls_of_kind(query, T_Aggref))) {
    if (!equal(other, best)) return nullptr;
  }
  return as_node(linitial_node(TargetEntry, best->args)->expr);
}

// ORDER BY starts with the DISTINCT ON keys, and the next picks each group's row.
Node* distinct_best(const Query* query, const TopRows& top) {
  const int groups = list_length(query->distinctClause);
  if (query->limitCount != nullptr || list_length(query->sortClause) <= groups) return nullptr;
  auto* pick = list_nth_node(SortGroupClause, query->sortClause, groups);
  const bool agrees = pick->sortop == top.order->sortop &&
                      pick->nulls_first == top.order->nulls_first &&
                      equal(get_sortgroupclause_expr(pick, query->targetList), top.key);
  return agrees ? top.key : nullptr;
}

}  // namespace

std::optional<TopRows> top_rows_of(const PlannerInfo* root) {
  const Query* query = root->parse;
  if (query->hasTargetSRFs) return {};
  if (query->limitCount != nullptr || query->limitOffset != nullptr) return own_top_rows(query);

  const PlannerInfo* outer = root->parent_root;
  if (!reads_all_of_one_subquery(outer) || !limit_counts_scanned_rows(outer)) return {};
  auto top = own_top_rows(outer->parse);
  auto* column = top ? METRICDB_AS(Var, top->key) : nullptr;
  const TargetEntry* source =
      column != nullptr ? get_tle_by_resno(query->targetList, column->varattno) : nullptr;
  if (source == nullptr || !is_fixed_for_statement(top->limit) ||
      !is_fixed_for_statement(top->offset)) {
    return {};
  }
  top->key = as_node(source->expr);
  return top;
}

bool limit_counts_scanned_rows(const PlannerInfo* root) {
  const Query* query = root->parse;
  return query->limitCount != nullptr && !groups_rows(root) && query->distinctClause == NIL &&
         !query->hasWindowFuncs && !query->hasTargetSRFs;
}

bool only_ranks_rows(const PlannerInfo* root) {
  const Query* query = root->parse;
  if (!query->hasWindowFuncs || groups_rows(root) || query->distinctClause != NIL ||
      query->hasTargetSRFs || list_length(query->windowClause) != 1 ||
      root->window_pathkeys == NIL ||
      linitial_node(WindowClause, query->windowClause)->partitionClause != NIL) {
    return false;
  }
  for (const WindowFunc* call : Each<WindowFunc>(calls_of_kind(query, T_WindowFunc))) {
    if (call->winfnoid != F_ROW_NUMBER && call->winfnoid != F_RANK_ &&
        call->winfnoid != F_DENSE_RANK_) {
      return false;
    }
  }
  return true;
}

// The server has already turned such a condition into one that stops the window.
std::optional<LastRank> last_wanted_rank(const PlannerInfo* root) {
  const WindowFunc* function = nullptr;
  Node* rank = nullptr;
#if PG_VERSION_NUM >= 170000
  for (const WindowFunc* call : Each<WindowFunc>(calls_of_kind(root->parse, T_WindowFunc))) {
    if (call->runCondition == NIL) continue;
    function = call;
    rank = as_node(linitial_node(WindowFuncRunCondition, call->runCondition)->arg);
  }
#else
  const auto* window = linitial_node(WindowClause, root->parse->windowClause);
  for (const OpExpr* condition : Each<OpExpr>(window->runCondition)) {
    const int side = IsA(linitial(condition->args), WindowFunc) ? 0 : 1;
    function = METRICDB_AS(WindowFunc, argument(condition->args, side));
    rank = argument(condition->args, 1 - side);
  }
#endif
  if (function == nullptr || !is_integer_type(exprType(rank))) return {};
  return LastRank{rank, function->winfnoid == F_DENSE_RANK_};
}

Node* best_of_each_group(const PlannerInfo* root, const TopRows& top) {
  const Query* query = root->parse;
  if (query->hasWindowFuncs) return nullptr;
  if (groups_rows(root)) return aggregated_best(root, top);
  return query->hasDistinctOn ? distinct_best(query, top) : nullptr;
}

}  // namespace metricdb::pg
