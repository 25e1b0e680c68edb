#include "pg/planner/ordering.h"

#include "pg/planner/numbers.h"
#include "pg/planner/tables.h"
#include "pg/planner/top_rows.h"

extern "C" {
#include <access/stratnum.h>
#include <catalog/pg_operator.h>
#include <optimizer/clauses.h>
#include <optimizer/paths.h>
#include <utils/typcache.h>
}

namespace metricdb::pg {
namespace {

bool is_ascending(const PathKey* key) {
#if PG_VERSION_NUM >= 180000
  return key->pk_cmptype == COMPARE_LT;
#else
  return key->pk_strategy == BTLessStrategyNumber;
#endif
}

// True if a scan may compute `expression`, which may be null, as often as it likes.
bool scan_can_compute(Node* expression) {
  return expression == nullptr ||
         (!contain_volatile_functions(expression) && !contain_subplans(expression) &&
          !expression_returns_set(expression) && !contain_window_function(expression) &&
          !contain_agg_clause(expression));
}

// The ways to compute `key` from the columns of `table`, which the query names, as SortKey.
List* spellings_of(const RelOptInfo* table, const PathKey* key) {
  List* spellings = NIL;
  for (const EquivalenceMember* member : Each<EquivalenceMember>(key->pk_eclass->ec_members)) {
    Node* expression = as_node(member->em_expr);
    if (key->pk_eclass->ec_has_volatile || !bms_equal(member->em_relids, table->relids) ||
        !scan_can_compute(expression)) {
      continue;
    }
    const Oid op =
        get_opfamily_member(key->pk_opfamily, member->em_datatype, member->em_datatype,
                            is_ascending(key) ? BTLessStrategyNumber : BTGreaterStrategyNumber);
    if (OidIsValid(op)) {
      spellings = lappend(spellings, keep(SortKey{expression, op, key->pk_nulls_first}));
    }
  }
  return spellings;
}

// An Ordering by `score` alone, if that puts the rows nearest to some query first.
std::optional<Ordering> nearest_first(PlannerInfo* root, const MetricIndex& index,
                                      const SortKey& score) {
  List* keys = in_terms_of(root, index.table(), list_make1(keep(score)));
  const auto measure =
      match_measure(root, index, static_cast<SortKey*>(linitial(keys))->expression);
  if (!measure || !measure->keeps_order || measure->cap != nullptr) return {};
  const TypeCacheEntry* type =
      lookup_type_cache(exprType(score.expression), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  if (score.sort_operator != (measure->score.rises() ? type->lt_opr : type->gt_opr)) return {};
  return Ordering{.measure = *measure, .score = score, .sort_keys = keys};
}

// `clauses` are SortGroupClause. Null unless a scan can sort by them all.
List* keys_of(const Query* query, List* clauses) {
  List* keys = NIL;
  for (SortGroupClause* clause : Each<SortGroupClause>(clauses)) {
    Node* key = get_sortgroupclause_expr(clause, query->targetList);
    if (!OidIsValid(clause->sortop) || !scan_can_compute(key)) return NIL;
    keys = lappend(keys, keep(SortKey{key, clause->sortop, clause->nulls_first}));
  }
  return keys;
}

// Returns false, and changes nothing, if the scan cannot compute the counts.
bool set_limit(Ordering& ordering, LimitKind kind, Node* limit, Node* offset) {
  if (!scan_can_compute(limit) || !scan_can_compute(offset)) return false;
  ordering.limit_kind = kind;
  ordering.limit = limit;
  ordering.offset = offset;
  ordering.stops_early = true;
  const auto count = constant_number(limit);
  const auto skipped = offset != nullptr ? constant_number(offset) : Bound{0, true};
  if (count && skipped) ordering.planned_results = count->value + skipped->value;
  return true;
}

// A rank's ties all have to be seen before the server sorts by it.
void limit_ranks(PlannerInfo* root, Ordering& ordering) {
  ordering.reads_ties = true;
  const auto top = top_rows_of(root);
  const bool is_cut_by_rank =
      top && IsA(top->key, WindowFunc) && top->order->sortop == Int8LessOperator;
  const bool is_cut_by_score = top && equal(top->key, ordering.score.expression) &&
                               top->order->sortop == ordering.score.sort_operator &&
                               top->order->nulls_first == ordering.score.nulls_first;
  if (const auto last = last_wanted_rank(root)) {
    // Rows that share a dense rank are a group.
    if (last->is_dense) {
      ordering.group_keys =
          keys_of(root->parse, linitial_node(WindowClause, root->parse->windowClause)->orderClause);
    }
    if (!last->is_dense || ordering.group_keys != NIL) {
      set_limit(ordering, LimitKind::kGroups, last->rank, nullptr);
    }
  } else if (is_cut_by_rank || is_cut_by_score) {
    set_limit(ordering, LimitKind::kGroups, top->limit, top->offset);
  }
}

void limit_sorted_rows(PlannerInfo* root, Ordering& ordering) {
  const Query* query = root->parse;
  // From 1 up it is a count of rows, which may come from an outer query's LIMIT. A cursor has a
  // fraction.
  if (root->tuple_fraction >= 1) ordering.planned_results = root->tuple_fraction;
  ordering.stops_early = root->tuple_fraction > 0 && root->sort_pathkeys != NIL &&
                         pathkeys_contained_in(root->sort_pathkeys, root->query_pathkeys);
  ordering.reads_ties = list_length(ordering.pathkeys) < list_length(root->query_pathkeys) ||
                        query->limitOption == LIMIT_OPTION_WITH_TIES;
  if (!limit_counts_scanned_rows(root)) return;
  // A row that cannot be locked does not count.
  const LimitKind kind = query->rowMarks != NIL ? LimitKind::kHint
                         : ordering.reads_ties  ? LimitKind::kGroups
                                                : LimitKind::kRows;
  set_limit(ordering, kind, query->limitCount, query->limitOffset);
}

// The query asks for this order. If the scan cannot compute all of its keys, the server adds an
// incremental sort for the rest.
std::optional<Ordering> match_sort(PlannerInfo* root, const MetricIndex& index) {
  if (root->query_pathkeys == NIL) return {};
  const RelOptInfo* table = top_parent_of(root, index.table());
  std::optional<Ordering> ordering;
  for (const SortKey* key :
       Each<SortKey>(spellings_of(table, linitial_node(PathKey, root->query_pathkeys)))) {
    if (!ordering) ordering = nearest_first(root, index, *key);
  }
  if (!ordering) return {};
  for (int at = 1; at < list_length(root->query_pathkeys) && !is_joined(root, table); ++at) {
    List* spellings = spellings_of(table, list_nth_node(PathKey, root->query_pathkeys, at));
    if (spellings == NIL) break;
    ordering->sort_keys = list_concat(
        ordering->sort_keys, in_terms_of(root, index.table(), list_truncate(spellings, 1)));
  }
  ordering->pathkeys =
      list_truncate(list_copy(root->query_pathkeys), list_length(ordering->sort_keys));
  only_ranks_rows(root) ? limit_ranks(root, *ordering) : limit_sorted_rows(root, *ordering);
  return ordering;
}

// True if a row with a NULL key may come from a sibling of the partition that has `index`.
bool siblings_may_have_nulls(PlannerInfo* root, const MetricIndex& index) {
  if (!IS_OTHER_REL(index.table())) return false;
  const RelOptInfo* parent = top_parent_of(root, index.table());
  for (const RestrictInfo* clause : Each<RestrictInfo>(parent->baserestrictinfo)) {
    if (is_key_not_null_test(index, in_terms_of(root, index.table(), as_node(clause->clause))))
      return false;
  }
#if PG_VERSION_NUM >= 170000
  // The server drops such a test of a column that is declared NOT NULL.
  for (Node* column : Each<Node>(parent->reltarget->exprs)) {
    if (IsA(column, Var) && castNode(Var, column)->varattno > 0 &&
        bms_is_member(castNode(Var, column)->varattno, parent->notnullattnums) &&
        equal(in_terms_of(root, index.table(), column),
              without_relabeling(index.key(index.column)))) {
      return false;
    }
  }
#endif
  return true;
}

// The k best groups are among those of the rows up to the kth group's first. The scan returns just
// these rows, and the server groups and sorts them as it would have all.
std::optional<Ordering> match_groups(PlannerInfo* root, const MetricIndex& index) {
  const auto top = top_rows_of(root);
  Node* best = top ? best_of_each_group(root, *top) : nullptr;
  if (best == nullptr || !scan_can_compute(best)) return {};
  auto ordering = nearest_first(root, index, {best, top->order->sortop, top->order->nulls_first});
  if (!ordering) return {};
  const Query* query = root->parse;
  // min() and max() skip NULLs. A group with a NULL in one partition would come first if its other
  // rows were left out here.
  if (top->order->nulls_first && !query->hasDistinctOn && siblings_may_have_nulls(root, index)) {
    return {};
  }
  ordering->group_keys =
      keys_of(query, query->hasDistinctOn ? query->distinctClause : query->groupClause);
  ordering->reads_ties = true;
  if (ordering->group_keys == NIL ||
      !set_limit(*ordering, LimitKind::kGroups, top->limit, top->offset)) {
    return {};
  }
  return ordering;
}

// The query value comes from another table, as in "more like this". The k best pairs are among the
// k best rows for each row of the other tables, if the scan applies every join condition itself.
std::optional<Ordering> match_joined_query(PlannerInfo* root, const MetricIndex& index) {
  RelOptInfo* table = index.table();
  const Query* query = root->parse;
  if (query->sortClause == NIL || !is_joined(root, table) || !limit_counts_scanned_rows(root) ||
      query->limitOption == LIMIT_OPTION_WITH_TIES || query->rowMarks != NIL ||
      root->join_info_list != NIL || root->placeholder_list != NIL ||
      !bms_is_empty(table->lateral_referencers)) {
    return {};
  }
  List* keys = keys_of(query, query->sortClause);
  auto ordering = keys != NIL ? nearest_first(root, index, *static_cast<SortKey*>(linitial(keys)))
                              : std::nullopt;
  if (!ordering || !contain_var_clause(ordering->measure.query) ||
      !set_limit(*ordering, LimitKind::kRows, query->limitCount, query->limitOffset)) {
    return {};
  }
  ordering->sort_keys = in_terms_of(root, table, keys);
  ordering->outer = other_tables(root, table);
  return ordering;
}

}  // namespace

bool is_key_not_null_test(const MetricIndex& index, Node* condition) {
  auto* test = METRICDB_AS(NullTest, condition);
  return test != nullptr && test->nulltesttype == IS_NOT_NULL && !test->argisrow &&
         equal(without_relabeling(as_node(test->arg)), without_relabeling(index.key(index.column)));
}

List* in_terms_of(PlannerInfo* root, RelOptInfo* table, const List* keys) {
  List* translated = NIL;
  for (const SortKey* key : Each<SortKey>(keys)) {
    translated = lappend(translated, keep(SortKey{in_terms_of(root, table, key->expression),
                                                  key->sort_operator, key->nulls_first}));
  }
  return translated;
}

std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index) {
  if (auto ordering = match_groups(root, index)) return ordering;
  if (auto ordering = match_sort(root, index)) return ordering;
  return match_joined_query(root, index);
}

}  // namespace metricdb::pg
