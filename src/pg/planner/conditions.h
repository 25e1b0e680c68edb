// The conditions of a query that one metric index can use.
#pragma once

#include "pg/planner/distance.h"

namespace metricdb::pg {

// score(distance) compared with a bound.
struct Range {
  RestrictInfo* clause;
  Node* expression;  // the score
  Measure measure;
  Comparison comparison;  // of the distance, whichever way the score runs
  Node* bound;
  double in_ball = 1;  // the share of rows that a scan returns, once estimated
};

// Also matches lower bounds, which matter to estimates alone.
std::optional<Range> match_range(PlannerInfo* root, const MetricIndex& index, RestrictInfo* clause);

// True if the scan may apply `range`, which it does before any other condition.
bool can_search(const MetricIndex& index, const Range& range);

IndexClause* make_range_clause(PlannerInfo* root, const MetricIndex& index, const Range& range);

// True if `clauses`, which are in column order, confine the distance.
bool has_range(const MetricIndex& index, List* clauses);

// Matches `=`, IN and tests of a boolean, on a filter column. Returns null for anything else.
IndexClause* match_filter(PlannerInfo* root, const MetricIndex& index, RestrictInfo* clause);

// The join clauses that a scan of the index's table could apply, given the other tables' values.
List* movable_join_clauses(PlannerInfo* root, const MetricIndex& index);

// True if the scan may measure rows that row security or a security barrier hides.
bool may_measure_hidden_rows(const MetricIndex& index);

}  // namespace metricdb::pg
