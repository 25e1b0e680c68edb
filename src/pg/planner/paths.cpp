#include "pg/planner/paths.h"

#include "pg/planner/charges.h"
#include "pg/planner/guards.h"
#include "pg/planner/join_search.h"
#include "pg/planner/plan_cache.h"
#include "pg/planner/row_counts.h"
#include "pg/planner/scan_path.h"
#include "pg/planner/tables.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
}

namespace metricdb::pg {
namespace {

// Each range takes an estimate and a path, and one search uses only those around one query. Any
// further ones are just conditions.
constexpr int kMaxRanges = 8;

// The other tables whose values a scan needs to apply `clause`.
Relids outer_tables(const RelOptInfo* table, const RestrictInfo* clause) {
  Relids outer =
      bms_union(bms_difference(clause->clause_relids, table->relids), table->lateral_relids);
  return bms_is_empty(outer) ? nullptr : outer;
}

bool is_available(const RelOptInfo* table, const RestrictInfo* clause, Relids outer) {
  return bms_is_subset(outer_tables(table, clause), outer);
}

void match_clauses(PlannerInfo* root, IndexUse& use, List* clauses) {
  for (RestrictInfo* clause : Each<RestrictInfo>(clauses)) {
    if (const auto range = match_range(root, use.index, clause)) {
      if (list_length(use.ranges) < kMaxRanges) use.ranges = lappend(use.ranges, keep(*range));
    } else if (const auto filter = match_filter(root, use.index, clause)) {
      use.filters = lappend(use.filters, keep(*filter));
    }
  }
}

// A search evaluates a filter's value before it has any row, so another condition must not be what
// keeps that from failing. A value that reads no row or subquery fails the server's own estimates.
bool may_be_guarded(PlannerInfo* root, const IndexUse& use, const Filter& filter) {
  if (is_fixed_for_statement(filter.value) || !may_fail(root, filter.value)) return false;
  for (RestrictInfo* other : Each<RestrictInfo>(use.index.table()->baserestrictinfo)) {
    if (other == filter.clause || other->security_level > filter.clause->security_level) continue;
    if (!other->pseudoconstant && !match_range(root, use.index, other) &&
        !match_filter(root, use.index, other)) {
      return true;
    }
  }
  return false;
}

// The server's rule is that nothing which may leak a value runs before a policy. The index obeys it
// if its distance is leakproof, or if its filter columns apply each policy of a lower level.
bool may_measure_before(PlannerInfo* root, const IndexUse& use, Index security_level) {
  if (get_func_leakproof(use.index.distance)) return true;
  for (const RestrictInfo* policy : Each<RestrictInfo>(use.index.info->indrestrictinfo)) {
    bool is_applied = policy->pseudoconstant || policy->security_level >= security_level;
    for (const Filter* filter : Each<Filter>(use.filters)) {
      is_applied = is_applied || (filter->clause == policy && filter->is_exact &&
                                  !may_be_guarded(root, use, *filter));
    }
    if (!is_applied) return false;
  }
  return true;
}

bool can_search(PlannerInfo* root, const IndexUse& use, const Range& range) {
  return index_agrees_with(range) &&
         (restriction_is_securely_promotable(range.clause, use.index.table()) ||
          may_measure_before(root, use, range.clause->security_level));
}

// An ordering is no condition, and keeps the index as it does with GiST. But a user's function
// could show a hidden value in an error.
bool can_order(PlannerInfo* root, const IndexUse& use) {
  RelOptInfo* table = use.index.table();
  if (!use.ordering || !enable_indexscan) return false;
  // Under a join, only a MetricJoinSearch can stop at a group, or find out first whether the joins
  // leave a row on which a sort would evaluate the query.
  const Ordering& ordering = *use.ordering;
  if (is_joined(root, table) && ordering.outer == nullptr &&
      (ordering.pathkeys == NIL || may_fail(root, ordering.measure.query)) &&
      !can_search_join(root, table, &ordering)) {
    return false;
  }
  return use.index.is_built_in() || !hides_rows(root, table) ||
         may_measure_before(root, use, root->qual_security_level);
}

// Clients often send one query as two parameters. The scan finds out whether they did.
bool may_be_same_query(Node* a, Node* b) {
  return equal(a, b) || (!IsA(a, Const) && !IsA(b, Const) && exprType(a) == exprType(b) &&
                         !contain_var_clause(a) && !contain_var_clause(b));
}

// All that a search around `query` can apply, if it is given the values of `outer`.
SearchChoice* search_around(PlannerInfo* root, const IndexUse& use, Node* query, Relids outer,
                            bool is_ordered) {
  const RelOptInfo* table = use.index.table();
  SearchChoice search{&use.index, NIL, NIL};
  for (Filter* filter : Each<Filter>(use.filters)) {
    if (is_available(table, filter->clause, outer) && !may_be_guarded(root, use, *filter))
      search.filters = lappend(search.filters, filter);
  }
  for (Range* range : Each<Range>(use.ranges)) {
    Node* own = range->measure.query;
    // An earlier range may reject every row, and so guard this one's bound.
    const bool is_guarded = search.ranges != NIL && may_fail(root, range->bound);
    if (is_available(table, range->clause, outer) && can_search(root, use, *range) && !is_guarded &&
        (is_ordered ? may_be_same_query(own, query) : equal(own, query))) {
      search.ranges = lappend(search.ranges, range);
    }
  }
  return keep(search);
}

class PathMaker {
 public:
  PathMaker(PlannerInfo* root, RelOptInfo* table, List* uses)
      : root_(root), table_(table), uses_(uses), baseline_(baseline_of(table)) {}

  void run() {
    choose_ordered_scan();
    const bool replaces_all = ordered_ != nullptr && should_replace_all();
    const bool serves_join = ordered_ != nullptr && spec_of(ordered_)->serves_join;
    // The plan that takes over from a search of a join must not depend on the same index.
    if (replaces_all || serves_join) served_ranges_ = ordered_search_->ranges;
    may_offer_range_ = !serves_join && can_search_join(root_, table_, nullptr);
    for (const IndexUse* use : Each<IndexUse>(uses_)) {
      for (const Range* range : Each<Range>(use->ranges)) {
        if (is_searchable(*use, *range)) add_range_paths(*use, *range);
      }
    }
    add_union_paths();
    if (may_use_alternative_ && baseline_.paths != NIL && !is_joined(root_, table_)) {
      note_alternative_cost(root_, static_cast<Path*>(linitial(baseline_.paths))->total_cost);
    }
    charge_for_ordering(root_, table_, uses_);
    if (ordered_ == nullptr) return;
    if (serves_join) return offer_to_join(root_, ordered_, ordering_, served_range_scan());

    // A range around another query may be the better search, and costs have to decide.
    if (replaces_all && !has_range_path_) table_->pathlist = table_->partial_pathlist = NIL;
    add_path(table_, ordered_);
  }

 private:
  Path* make(const ScanChoice& choice) {
    CustomPath* scan = make_scan_path(root_, table_, choice, baseline_);
    if (scan == nullptr) return nullptr;
    may_use_alternative_ = may_use_alternative_ || spec_of(&scan->path)->has_other_conditions;
    return &scan->path;
  }

  // The ordered scan's search without its order. Null if that has no radius.
  Path* served_range_scan() {
    for (const Range* range : Each<Range>(ordered_search_->ranges)) {
      if (has_radius(range->comparison) && equal(range->measure.query, ordering_->measure.query) &&
          !IS_OTHER_REL(table_)) {
        SearchChoice* search = keep(*ordered_search_);
        search->ranges = list_make1(const_cast<Range*>(range));
        return make({.searches = list_make1(search)});
      }
    }
    return nullptr;
  }

  // A lookup for one row of a join is cheaper than any such scan, and is no rival.
  bool is_cheapest_whole_scan(const Path* scan) const {
    for (const Path* other : Each<Path>(table_->pathlist)) {
      if (other->param_info == nullptr && other->total_cost <= scan->total_cost) return false;
    }
    return true;
  }

  // A range that is known to be wide is left to costs.
  void add_range_scan(ScanChoice choice) {
    Path* path = make(choice);
    if (path == nullptr) return;
    has_range_path_ = true;
    // Under a LIMIT, a plan that reads the table in some order may stop at once if the range is
    // wide.
    const auto* search = static_cast<SearchChoice*>(linitial(choice.searches));
    may_use_alternative_ =
        may_use_alternative_ || (root_->tuple_fraction > 0 &&
                                 !IsA(static_cast<Range*>(linitial(search->ranges))->bound, Const));
    if (may_offer_range_ && choice.outer == nullptr && is_cheapest_whole_scan(path)) {
      choice.serves_join = true;
      offer_to_join(root_, make(choice), nullptr, path);
    } else {
      add_path(table_, path);
    }
  }

  void choose_ordered_scan() {
    for (const IndexUse* use : Each<IndexUse>(uses_)) {
      if (!can_order(root_, *use)) continue;
      const Ordering& ordering = *use->ordering;
      Relids outer = ordering.outer != nullptr ? ordering.outer : table_->lateral_relids;
      SearchChoice* search = search_around(root_, *use, ordering.measure.query, outer, true);
      // A sort is quicker for all rows.
      if (!ordering.stops_early && search->ranges == NIL && enable_sort && enable_seqscan) continue;
      Path* path = make({list_make1(search), nullptr, &ordering, outer,
                         can_search_join(root_, table_, &ordering)});
      if (path == nullptr || (ordered_ != nullptr && path->total_cost >= ordered_->total_cost)) {
        continue;
      }
      // A search for each of many rows could lose badly to a hash join.
      if (ordering.outer != nullptr && spec_of(path)->has_other_conditions &&
          path->param_info->ppi_clauses != NIL && rows_of(root_, outer) > 1) {
        continue;
      }
      ordered_ = path;
      ordering_ = &ordering;
      ordered_search_ = search;
    }
  }

  // An ordered scan that stops early runs the server's best plan itself when that is quicker. It
  // knows more by then than any estimate, so no other path is left to compete with it.
  bool should_replace_all() const {
    if (!ordering_->stops_early || is_joined(root_, table_)) return false;
    for (const Path* path : Each<Path>(baseline_.paths)) {
      // Another index gives this order too.
      if (ordered_->pathkeys != NIL && path->pathkeys != NIL &&
          linitial(path->pathkeys) == linitial(ordered_->pathkeys)) {
        return false;
      }
    }
    return true;
  }

  bool is_searchable(const IndexUse& use, const Range& range) const {
    return has_radius(range.comparison) && can_search(root_, use, range) &&
           !list_member_ptr(served_ranges_, &range);
  }

  void add_range_paths(const IndexUse& use, const Range& range) {
    const auto add_given = [&](Relids outer) {
      SearchChoice* search = search_around(root_, use, range.measure.query, outer, false);
      if (list_member_ptr(search->ranges, &range))
        add_range_scan({.searches = list_make1(search), .outer = outer});
    };
    Relids needed = outer_tables(table_, range.clause);
    add_given(needed);
    for (const Filter* filter : Each<Filter>(use.filters)) {
      if (!is_available(table_, filter->clause, needed)) {
        add_given(bms_union(needed, outer_tables(table_, filter->clause)));
      }
    }
  }

  // The narrowest search for one arm of an OR, which may be an AND. Null if there is none.
  SearchChoice* search_for(Node* arm, const RestrictInfo* either, bool may_sample) {
    List* clauses = is_andclause(arm) ? castNode(BoolExpr, arm)->args : list_make1(arm);
    SearchChoice* best = nullptr;
    double least = 2;
    for (const IndexUse* whole : Each<IndexUse>(uses_)) {
      if (!restriction_is_securely_promotable(const_cast<RestrictInfo*>(either), table_) &&
          !may_measure_before(root_, *whole, either->security_level)) {
        continue;
      }
      IndexUse* use = keep(IndexUse{whole->index, NIL, list_copy(whole->filters), {}});
      match_clauses(root_, *use, clauses);
      estimate_ranges(root_, use->index, use->ranges, may_sample);
      for (Range* range : Each<Range>(use->ranges)) {
        // The rest of an AND may be what guards the range.
        const bool is_guarded =
            list_length(clauses) > 1 &&
            (may_fail(root_, range->measure.query) || may_fail(root_, range->bound));
        if (!is_searchable(*use, *range) || is_guarded || range->in_radius >= least) continue;
        least = range->in_radius;
        best =
            search_around(root_, *use, range->measure.query, outer_tables(table_, either), false);
        best->ranges = list_make1(range);
      }
    }
    return best;
  }

  void add_union_paths() {
    int unions = 0;
    for (RestrictInfo* clause :
         Each<RestrictInfo>(list_concat_copy(table_->baserestrictinfo, table_->joininfo))) {
      if (!restriction_is_or_clause(clause) || clause->pseudoconstant || unions == kMaxRanges ||
          (list_member_ptr(table_->joininfo, clause) &&
           !join_clause_is_movable_to(clause, table_))) {
        continue;
      }
      List* arms = castNode(BoolExpr, clause->orclause)->args;
      List* searches = NIL;
      for (Node* arm : Each<Node>(arms)) {
        SearchChoice* search = search_for(arm, clause, list_length(searches) < kMaxRanges);
        if (search == nullptr) break;
        searches = lappend(searches, search);
      }
      if (list_length(searches) < list_length(arms)) continue;
      ++unions;
      correct_union_rows(root_, table_, clause);
      add_range_scan({searches, clause, nullptr, outer_tables(table_, clause)});
    }
  }

  PlannerInfo* root_;
  RelOptInfo* table_;
  List* uses_;
  Baseline baseline_;
  Path* ordered_ = nullptr;  // the cheapest ordered scan
  const Ordering* ordering_ = nullptr;
  const SearchChoice* ordered_search_ = nullptr;
  List* served_ranges_ = NIL;     // of Range: those that need no scan besides that one
  bool may_offer_range_ = false;  // to the join
  bool has_range_path_ = false;
  bool may_use_alternative_ = false;
};

}  // namespace

IndexUse match_index(PlannerInfo* root, IndexOptInfo* info) {
  IndexUse use{describe_index(info), NIL, NIL, {}};
  match_clauses(root, use, info->indrestrictinfo);
  match_clauses(root, use, movable_join_clauses(root, use.index));
  use.ordering = match_ordering(root, use.index);
  return use;
}

void add_scan_paths(PlannerInfo* root, RelOptInfo* table, List* uses) {
  PathMaker(root, table, uses).run();
}

}  // namespace metricdb::pg
