#include "pg/planner/join_search.h"

#include "pg/planner/guards.h"
#include "pg/planner/join_path.h"
#include "pg/planner/tables.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_class.h>
#include <catalog/pg_operator.h>
#include <optimizer/cost.h>
#include <optimizer/geqo.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <parser/parsetree.h>
}

namespace metricdb::pg {
namespace {

join_search_hook_type next_hook = nullptr;

// The offers are listed in the planner's join_search_private.
struct Offer {
  Path* scan;
  const Ordering* ordering;
  Path* instead;
};

// Subqueries and foreign scans have plans or connections of their own, which cannot be made twice.
bool can_scan_twice(const RangeTblEntry* entry) {
  if (entry->rtekind == RTE_RELATION) {
    return entry->relkind != RELKIND_FOREIGN_TABLE && entry->tablesample == nullptr;
  }
  return entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_VALUES ||
         (entry->rtekind == RTE_CTE && !entry->self_reference);
}

RelOptInfo* plan_joins(PlannerInfo* root, int count, List* inputs) {
  if (next_hook != nullptr) return next_hook(root, count, inputs);
  return enable_geqo && count >= geqo_threshold ? geqo(root, count, inputs)
                                                : standard_join_search(root, count, inputs);
}

// Only nested loops keep the order of their first input. So a scan that claims an order, in a query
// that seems to want it, stays first and is joined row by row. Any one table is in order of
// tableoid.
List* order_of_any_scan(PlannerInfo* root, RelOptInfo* table) {
  constexpr Oid kOidLessOperator = 609;
  Var* table_id =
      makeVar(static_cast<int>(table->relid), TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
#if PG_VERSION_NUM >= 160000
  return build_expression_pathkey(root, as_expr(table_id), kOidLessOperator, table->relids, true);
#else
  return build_expression_pathkey(root, as_expr(table_id), nullptr, kOidLessOperator, table->relids,
                                  true);
#endif
}

// The offered scan of `table`, or the merged ones of all its partitions. Null if there is none.
Path* offered_scan(PlannerInfo* root, List* offers, RelOptInfo* table, List* pathkeys) {
  for (const Offer* offer : Each<Offer>(offers)) {
    if (offer->scan->parent == table) return offer->scan;
  }
  if (!planner_rt_fetch(table->relid, root)->inh) return nullptr;
  List* scans = NIL;
  for (const AppendRelInfo* link : Each<AppendRelInfo>(root->append_rel_list)) {
    RelOptInfo* child = root->simple_rel_array[link->child_relid];
    if (link->parent_relid != table->relid || child == nullptr || IS_DUMMY_REL(child)) continue;
    Path* scan = offered_scan(root, offers, child, pathkeys);
    if (scan == nullptr) return nullptr;
    scans = lappend(scans, scan);
  }
  return scans != NIL ? &create_merge_append_path(root, table, scans, pathkeys, nullptr)->path
                      : nullptr;
}

// Plans the joins with `scan` as the only way to read its table, and then forgets having done so.
// Returns the cheapest plan that starts with that scan, or null.
Path* plan_search(PlannerInfo* root, int count, List* inputs, Path* scan) {
  RelOptInfo* table = scan->parent;
  const RelOptInfo original = *table;
  List* query_order = std::exchange(root->query_pathkeys, scan->pathkeys);
  const int known_joins = list_length(root->join_rel_list);
  HTAB* join_index = std::exchange(root->join_rel_hash, nullptr);
  table->pathlist = list_make1(scan);
  table->partial_pathlist = NIL;
  table->consider_partitionwise_join = false;
  set_cheapest(table);

  const RelOptInfo* joined = plan_joins(root, count, inputs);

  *table = original;
  root->query_pathkeys = query_order;
  root->join_rel_list = list_truncate(root->join_rel_list, known_joins);
  root->join_rel_hash = join_index;
  for (Path* path : Each<Path>(joined->pathlist)) {
    Path* first = path;
    while (IsA(first, NestPath)) first = castNode(NestPath, first)->jpath.outerjoinpath;
    if (first == scan && path->param_info == nullptr) return path;
  }
  return nullptr;
}

// An ordering gains the most, so it comes before a range.
Offer* best_offer(List* offers) {
  for (Offer* offer : Each<Offer>(offers)) {
    if (offer->ordering != nullptr) return offer;
  }
  return static_cast<Offer*>(linitial(offers));
}

Path* search_for(PlannerInfo* root, int count, List* inputs, List* offers, const Offer& offer) {
  RelOptInfo* table = top_parent_of(root, offer.scan->parent);
  Relids joined = nullptr;
  for (const RelOptInfo* input : Each<RelOptInfo>(inputs))
    joined = bms_union(joined, input->relids);
  // A long list of joins is planned in parts.
  if (!list_member_ptr(inputs, table) || !bms_is_subset(root->all_baserels, joined)) return nullptr;

  if (offer.scan->pathkeys == NIL) offer.scan->pathkeys = order_of_any_scan(root, table);
  Path* scan = offered_scan(root, offers, table, offer.scan->pathkeys);
  Path* search = scan != nullptr ? plan_search(root, count, inputs, scan) : nullptr;
  return search != nullptr && joins_by_lookups(search) ? search : nullptr;
}

void decline(Offer& offer, List* inputs) {
  if (offer.instead == nullptr || !list_member_ptr(inputs, offer.instead->parent)) return;
  RelOptInfo* table = offer.instead->parent;
  add_path(table, std::exchange(offer.instead, nullptr));
  set_cheapest(table);
}

RelOptInfo* on_join_search(PlannerInfo* root, int count, List* inputs) {
  List* offers = static_cast<List*>(std::exchange(root->join_search_private, nullptr));
  if (offers == NIL) return plan_joins(root, count, inputs);

  // Adding a path frees those that it displaces, so the others come before any join refers to them.
  Offer* best = best_offer(offers);
  for (Offer* offer : Each<Offer>(offers)) {
    if (offer != best) decline(*offer, inputs);
  }
  Path* search = search_for(root, count, inputs, offers, *best);
  if (search == nullptr) decline(*best, inputs);
  RelOptInfo* joined = plan_joins(root, count, inputs);
  if (search != nullptr) add_join_search_path(root, joined, search, best->ordering);
  root->join_search_private = offers;
  return joined;
}

}  // namespace

bool can_search_join(PlannerInfo* root, const RelOptInfo* table, const Ordering* ordering) {
  const Query* query = root->parse;
  if (!is_joined(root, table) || !bms_is_empty(table->lateral_relids) || !enable_seqscan ||
      !enable_sort || !enable_nestloop || query->commandType != CMD_SELECT ||
      query->rowMarks != NIL) {
    return false;
  }
  if (ordering == nullptr) {
    // The node finishes a search before it returns a row, which does not suit a bare LIMIT.
    if (IS_OTHER_REL(table) || (root->tuple_fraction > 0 && root->query_pathkeys == NIL))
      return false;
  } else if (ordering->limit_kind == LimitKind::kHint || ordering->outer != nullptr) {
    return false;
  } else if (IS_OTHER_REL(table)) {
    // Merging partitions takes the query's sort key, and computes it even for the rows of a sample.
    if (ordering->pathkeys == NIL || may_fail(root, ordering->measure.query)) return false;
  }
  for (const RelOptInfo* input : std::span(root->simple_rel_array, root->simple_rel_array_size)) {
    if (input != nullptr && !can_scan_twice(planner_rt_fetch(input->relid, root))) return false;
  }
  Node* expressions = expressions_of(query);
  return !has_volatile_part(root, expressions) && !has_unshareable_subplan(root, expressions);
}

void offer_to_join(PlannerInfo* root, Path* scan, const Ordering* ordering, Path* instead) {
  root->join_search_private =
      lappend(static_cast<List*>(root->join_search_private), keep(Offer{scan, ordering, instead}));
}

void install_join_search_hook() {
  next_hook = join_search_hook;
  join_search_hook = on_join_search;
}

}  // namespace metricdb::pg
