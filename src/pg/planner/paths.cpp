#include "pg/planner/paths.h"

#include "pg/planner/row_counts.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
}

namespace metricdb::pg {
namespace {

// The other tables whose values a scan needs to apply `clause`.
Relids outer_tables(const RelOptInfo* table, const RestrictInfo* clause) {
  Relids outer =
      bms_union(bms_difference(clause->clause_relids, table->relids), table->lateral_relids);
  return bms_is_empty(outer) ? nullptr : outer;
}

bool is_available(const RelOptInfo* table, const RestrictInfo* clause, Relids outer) {
  return bms_is_subset(outer_tables(table, clause), outer);
}

// As the server guesses it: the outer side of a join has at least its smallest table's rows.
double loop_count(PlannerInfo* root, Relids outer) {
  double loops = 0;
  for (int id = -1; (id = bms_next_member(outer, id)) >= 0;) {
    const RelOptInfo* table =
        id < root->simple_rel_array_size ? root->simple_rel_array[id] : nullptr;
    if (table != nullptr && table->rows > 0 && (loops == 0 || table->rows < loops)) {
      loops = table->rows;
    }
  }
  return std::max(loops, 1.0);
}

// Clients often send one query as two parameters. The scan finds out whether they did.
bool may_be_same_query(Node* a, Node* b) {
  return equal(a, b) || (!IsA(a, Const) && !IsA(b, Const) && exprType(a) == exprType(b) &&
                         !contain_var_clause(a) && !contain_var_clause(b));
}

int by_column(const ListCell* a, const ListCell* b) {
  return lfirst_node(IndexClause, a)->indexcol - lfirst_node(IndexClause, b)->indexcol;
}

// The clauses of a scan around `query` that is given the values of `outer`, in column order.
List* scan_clauses(PlannerInfo* root, const IndexUse& use, Node* query, Relids outer,
                   bool (*is_same_query)(Node*, Node*)) {
  const RelOptInfo* table = use.index.table();
  List* clauses = NIL;
  for (IndexClause* filter : Each<IndexClause>(use.filters)) {
    if (is_available(table, filter->rinfo, outer)) clauses = lappend(clauses, filter);
  }
  list_sort(clauses, by_column);
  for (const Range* range : Each<Range>(use.ranges)) {
    if (is_available(table, range->clause, outer) && is_same_query(range->measure.query, query) &&
        can_search(use.index, *range)) {
      clauses = lappend(clauses, make_range_clause(root, use.index, *range));
    }
  }
  return clauses;
}

IndexPath* make_range_path(PlannerInfo* root, const IndexUse& use, const Range& range,
                           Relids outer) {
  correct_parameterized_rows(root, use.index.table(), outer);
  List* clauses = scan_clauses(root, use, range.measure.query, outer,
                               [](Node* a, Node* b) { return equal(a, b); });
  return create_index_path(root, use.index.info, clauses, NIL, NIL, NIL, ForwardScanDirection,
                           false, outer, loop_count(root, outer), false);
}

void add_bitmap_path(PlannerInfo* root, RelOptInfo* table, Path* bitmap) {
  Relids outer = PATH_REQ_OUTER(bitmap);
  add_path(table,
           &create_bitmap_heap_path(root, table, bitmap, outer, loop_count(root, outer), 0)->path);
  if (table->consider_parallel && outer == nullptr)
    create_partial_bitmap_paths(root, table, bitmap);
}

void add_range_paths(PlannerInfo* root, const IndexUse& use, const Range& range, List* served) {
  RelOptInfo* table = use.index.table();
  const auto add = [&](Relids outer) {
    Path* scan = &make_range_path(root, use, range, outer)->path;
    add_bitmap_path(root, table, scan);
    add_path(table, scan);
  };
  Relids needed = outer_tables(table, range.clause);
  if (!list_member_ptr(served, range.clause)) add(needed);
  for (const IndexClause* filter : Each<IndexClause>(use.filters)) {
    if (!is_available(table, filter->rinfo, needed)) {
      add(bms_union(needed, outer_tables(table, filter->rinfo)));
    }
  }
}

// The path claims only the first sort key. The server adds an incremental sort for the rest.
IndexPath* make_ordered_path(PlannerInfo* root, const IndexUse& use, const Ordering& ordering) {
  RelOptInfo* table = use.index.table();
  Relids outer = table->lateral_relids;
  List* clauses = scan_clauses(root, use, ordering.measure.query, outer, may_be_same_query);
  Expr* key = make_ordering(root, use.index, ordering, clauses);
  if (key == nullptr) return nullptr;
  return create_index_path(root, use.index.info, clauses, list_make1(key),
                           list_make1_int(use.index.column), list_make1(ordering.key),
                           ForwardScanDirection, false, outer, loop_count(root, outer), false);
}

// The conditions that need no scan of their own beside `ordered`. That is never much slower, and
// under a LIMIT it is far faster if a range turns out to be wide.
List* served_conditions(PlannerInfo* root, const IndexPath* ordered) {
  List* served = NIL;
  if (ordered != nullptr && enable_indexscan && limit_counts_scanned_rows(root)) {
    for (const IndexClause* clause : Each<IndexClause>(ordered->indexclauses)) {
      served = lappend(served, clause->rinfo);
    }
  }
  return served;
}

void match_clauses(PlannerInfo* root, IndexUse& use, List* clauses) {
  for (RestrictInfo* clause : Each<RestrictInfo>(clauses)) {
    if (const auto range = match_range(root, use.index, clause)) {
      use.ranges = lappend(use.ranges, keep(*range));
    } else if (IndexClause* filter = match_filter(root, use.index, clause)) {
      use.filters = lappend(use.filters, filter);
    }
  }
}

// The cheapest scan for one alternative of an OR, which may be an AND. Null if there is none.
Path* alternative_path(PlannerInfo* root, List* uses, Node* alternative, Relids outer) {
  List* clauses =
      is_andclause(alternative) ? castNode(BoolExpr, alternative)->args : list_make1(alternative);
  IndexPath* cheapest = nullptr;
  for (const IndexUse* whole : Each<IndexUse>(uses)) {
    IndexUse use{whole->index, NIL, list_copy(whole->filters), {}};
    match_clauses(root, use, clauses);
    estimate_ranges(root, use.index, use.ranges);
    for (const Range* range : Each<Range>(use.ranges)) {
      if (!can_search(use.index, *range)) continue;
      IndexPath* path = make_range_path(root, use, *range, outer);
      if (cheapest == nullptr || path->indextotalcost < cheapest->indextotalcost) cheapest = path;
    }
  }
  return cheapest != nullptr ? &cheapest->path : nullptr;
}

}  // namespace

IndexUse match_index(PlannerInfo* root, IndexOptInfo* info) {
  IndexUse use{describe_index(info), NIL, NIL, {}};
  match_clauses(root, use, info->indrestrictinfo);
  match_clauses(root, use, movable_join_clauses(root, use.index));
  use.ordering = match_ordering(root, use.index);
  return use;
}

void add_index_paths(PlannerInfo* root, const IndexUse& use) {
  IndexPath* ordered = use.ordering ? make_ordered_path(root, use, *use.ordering) : nullptr;
  List* served = served_conditions(root, ordered);
  for (const Range* range : Each<Range>(use.ranges)) {
    if (can_search(use.index, *range)) add_range_paths(root, use, *range, served);
  }
  if (ordered != nullptr) add_path(use.index.table(), &ordered->path);
}

void add_union_paths(PlannerInfo* root, RelOptInfo* table, List* uses) {
  for (RestrictInfo* clause :
       Each<RestrictInfo>(list_concat_copy(table->baserestrictinfo, table->joininfo))) {
    // A bitmap scan rechecks the alternatives before any other condition.
    if (!restriction_is_or_clause(clause) || !restriction_is_securely_promotable(clause, table) ||
        (list_member_ptr(table->joininfo, clause) && !join_clause_is_movable_to(clause, table))) {
      continue;
    }
    List* alternatives = castNode(BoolExpr, clause->orclause)->args;
    List* scans = NIL;
    for (Node* alternative : Each<Node>(alternatives)) {
      Path* scan = alternative_path(root, uses, alternative, outer_tables(table, clause));
      if (scan == nullptr) break;
      scans = lappend(scans, scan);
    }
    if (list_length(scans) < list_length(alternatives)) continue;
    correct_union_rows(root, table, clause);
    add_bitmap_path(root, table, &create_bitmap_or_path(root, table, scans)->path);
  }
}

}  // namespace metricdb::pg
