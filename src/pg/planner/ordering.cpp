#include "pg/planner/ordering.h"

#include "pg/planner/conditions.h"
#include "pg/planner/search.h"
#include "pg/planner/tables.h"

extern "C" {
#include <access/stratnum.h>
#include <optimizer/clauses.h>
#include <optimizer/paths.h>
#include <utils/typcache.h>
}

namespace metricdb::pg {
namespace {

// A batch that falls short costs a second pass, so allow for chance in what filters keep.
constexpr double kFilterMargin = 1.5;
// An incremental sort reads every row that ties with the last result, and whole numbers tie often.
constexpr double kTiesPerResult = 3;

bool is_ascending(const PathKey* key) {
#if PG_VERSION_NUM >= 180000
  return key->pk_cmptype == COMPARE_LT;
#else
  return key->pk_strategy == BTLessStrategyNumber;
#endif
}

// The expressions that are known to equal the sort key, those of a partition included.
List* sort_expressions(const PathKey* key, [[maybe_unused]] const RelOptInfo* table) {
#if PG_VERSION_NUM >= 180000
  List* members = NIL;
  EquivalenceMemberIterator iterator;
  setup_eclass_member_iterator(&iterator, key->pk_eclass, table->relids);
  while (EquivalenceMember* member = eclass_member_iterator_next(&iterator)) {
    members = lappend(members, member);
  }
  return members;
#else
  return key->pk_eclass->ec_members;
#endif
}

bool is_key_not_null_test(const MetricIndex& index, Expr* clause) {
  auto* test = METRICDB_AS(NullTest, clause);
  return test != nullptr && test->nulltesttype == IS_NOT_NULL && !test->argisrow &&
         match_index_to_operand(as_node(test->arg), index.column, index.info);
}

bool returns_no_null_keys(PlannerInfo* root, const MetricIndex& index) {
  for (const RestrictInfo* filter : Each<RestrictInfo>(index.table()->baserestrictinfo)) {
    if (is_key_not_null_test(index, filter->clause)) return true;
  }
  const auto attribute = static_cast<AttrNumber>(index.info->indexkeys[index.column]);
  return attribute > 0 && is_declared_not_null(root, index.table(), attribute);
}

// The conditions that the executor applies to what the scan returns, ranges aside.
List* remaining_filters(const MetricIndex& index, List* clauses, bool nulls_last) {
  List* filters = list_copy(index.info->indrestrictinfo);
  for (const IndexClause* clause : Each<IndexClause>(clauses)) {
    filters = list_delete_ptr(filters, clause->rinfo);
  }
  for (RestrictInfo* filter : Each<RestrictInfo>(index.info->indrestrictinfo)) {
    if (filter->pseudoconstant || (nulls_last && is_key_not_null_test(index, filter->clause))) {
      filters = list_delete_ptr(filters, filter);
    }
  }
  return filters;
}

bool scan_can_evaluate(PlannerInfo* root, const RelOptInfo* table, Node* count) {
  return count == nullptr || IsA(count, Const) ||
         (!contain_volatile_functions(count) && !contain_subplans(count) &&
          (!table->consider_parallel || is_parallel_safe(root, count)));
}

double rows_per_kept_row(double share) { return share < 1 ? kFilterMargin / share : 1; }

}  // namespace

std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index) {
  if (root->query_pathkeys == NIL) return {};
  auto* key = linitial_node(PathKey, root->query_pathkeys);
  if (key->pk_eclass->ec_has_volatile) return {};
  for (EquivalenceMember* member : Each<EquivalenceMember>(sort_expressions(key, index.table()))) {
    if (!bms_equal(member->em_relids, index.table()->relids)) continue;
    const auto measure = match_measure(root, index, as_node(member->em_expr));
    if (measure && measure->keeps_order && measure->cap == nullptr &&
        measure->score.rises() == is_ascending(key) &&
        key->pk_opfamily ==
            lookup_type_cache(member->em_datatype, TYPECACHE_BTREE_OPFAMILY)->btree_opf &&
        (!hides_rows(root, index.table()) || may_measure_hidden_rows(index))) {
      return Ordering{key, member->em_datatype, *measure};
    }
  }
  return {};
}

Expr* make_ordering(PlannerInfo* root, const MetricIndex& index, const Ordering& ordering,
                    List* clauses) {
  RelOptInfo* table = index.table();
  const bool integral = ordering.measure.score.integral_distance();
  const bool ranged = has_range(index, clauses);

  // NaN sorts above every score. The scan keeps NULL beside it, at either end.
  OrderedSearch search{};
  search.nan_and_null_first = integral ? ordering.key->pk_nulls_first : !is_ascending(ordering.key);
  if (search.nan_and_null_first != ordering.key->pk_nulls_first && !ranged &&
      !returns_no_null_keys(root, index)) {
    return nullptr;
  }

  List* filters = remaining_filters(index, clauses, !search.nan_and_null_first);
  search.rows_per_result = rows_per_kept_row(
      std::max(clauselist_selectivity(root, filters, 0, JOIN_INNER, nullptr), 1e-10));
  const Query* query = root->parse;
  if (list_length(root->query_pathkeys) > 1 || query->limitOption == LIMIT_OPTION_WITH_TIES) {
    search.read_ahead = search.rows_per_result;
    if (integral) search.rows_per_result *= kTiesPerResult;
  }
  // From 1 up it is a count of rows, which may come from an outer query's LIMIT.
  if (root->tuple_fraction >= 1) search.planned_results = root->tuple_fraction;

  const bool limited = limit_counts_scanned_rows(root) &&
                       scan_can_evaluate(root, table, query->limitCount) &&
                       scan_can_evaluate(root, table, query->limitOffset);
  search.filtered = filters != NIL || is_joined(root, table);
  search.may_approximate = limited && !search.filtered && !ranged && query->rowMarks == NIL;
  return make_order_key(index, ordering.measure, limited ? query->limitCount : nullptr,
                        limited ? query->limitOffset : nullptr, ordering.type, search);
}

bool limit_counts_scanned_rows(const PlannerInfo* root) {
  const Query* query = root->parse;
  return query->limitCount != nullptr && query->groupClause == NIL && query->groupingSets == NIL &&
         query->distinctClause == NIL && !query->hasAggs && !query->hasWindowFuncs &&
         !query->hasTargetSRFs && !root->hasHavingQual;
}

List* ordered_scans_under(Path* path) {
  List* inputs = NIL;
  switch (nodeTag(path)) {
    case T_IndexPath: {
      auto* scan = castNode(IndexPath, path);
      return scan->indexorderbys != NIL && is_metric_index(scan->indexinfo) ? list_make1(scan)
                                                                            : NIL;
    }
    case T_ProjectionPath:
      return ordered_scans_under(castNode(ProjectionPath, path)->subpath);
    case T_IncrementalSortPath:
      return ordered_scans_under(castNode(IncrementalSortPath, path)->spath.subpath);
    case T_NestPath:
      return ordered_scans_under(castNode(NestPath, path)->jpath.outerjoinpath);
    case T_AppendPath:
      inputs = castNode(AppendPath, path)->subpaths;
      break;
    case T_MergeAppendPath:
      inputs = castNode(MergeAppendPath, path)->subpaths;
      break;
    default:
      break;
  }
  List* scans = NIL;
  for (Path* input : Each<Path>(inputs)) scans = list_concat(scans, ordered_scans_under(input));
  return scans;
}

OrderedSearch& search_of(const IndexPath* scan) {
  return search_of_order_key(argument(scan->indexorderbys, 0));
}

void expect_join_rows(PlannerInfo* root, List* scans, double rows) {
  for (const IndexPath* scan : Each<IndexPath>(scans)) {
    const RelOptInfo* whole = scan->path.parent;
    while (const RelOptInfo* parent = parent_of(root, whole)) whole = parent;
    const double factor = rows_per_kept_row(rows / whole->rows);
    search_of(scan).rows_per_result *= factor;
    search_of(scan).read_ahead *= factor;
  }
}

}  // namespace metricdb::pg
