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

struct Ordering {
  Measure measure;
  List* sort_keys = NIL;   // of SortKey; the first is the score of `measure`
  List* pathkeys = NIL;    // what the scan's order is worth to the plan; may be none
  List* group_keys = NIL;  // of SortKey
  Node* limit = nullptr;
  Node* offset = nullptr;
  LimitKind limit_kind = LimitKind::kHint;
  double planned_results = 0;  // 0 if unknown
  bool stops_early = false;    // the query will probably read only the first rows
  bool reads_ties = false;     // it has to see a row beyond the last that it keeps
  Relids outer = nullptr;      // the tables that the query value comes from

  const SortKey& first_key() const { return *static_cast<SortKey*>(linitial(sort_keys)); }
};

// Recognises ORDER BY, a rank, the best row of each group, and a query value from a join.
std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index);

}  // namespace metricdb::pg
