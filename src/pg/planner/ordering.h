// Whether a query wants a table's rows nearest first, and how many of them.
#pragma once

#include "pg/planner/distance.h"
#include "pg/planner/scan_spec.h"

namespace metricdb::pg {

struct SortKey {
  Node* expression;
  Oid sort_operator;
  bool nulls_first;
};

// `keys`, a list of SortKey, with the columns of `table` in place of its parent's.
List* in_terms_of(PlannerInfo* root, RelOptInfo* table, const List* keys);

struct Ordering {
  Measure measure;
  SortKey score{};         // of `measure`, in the query's terms and not a partition's
  List* sort_keys = NIL;   // of SortKey, in the terms of the index's table; the first is the score
  List* pathkeys = NIL;    // what the scan's order is worth to the plan; may be none
  List* group_keys = NIL;  // of SortKey, in the query's terms
  Node* limit = nullptr;
  Node* offset = nullptr;
  LimitKind limit_kind = LimitKind::kHint;  // of the rows that come out of any joins
  double planned_results = 0;               // 0 if unknown
  bool stops_early = false;                 // the query will probably read only the first rows
  bool reads_ties = false;                  // it has to see a row beyond the last that it keeps
  Relids outer = nullptr;                   // the tables that the query value comes from

  // A guess for a reader who is not known, such as a cursor's.
  double likely_results() const { return planned_results > 0 ? planned_results : 16; }
};

// Recognises ORDER BY, a rank, the best row of each group, and a query value from a join.
std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index);

bool is_key_not_null_test(const MetricIndex& index, Node* condition);

}  // namespace metricdb::pg
