// The conditions of a query that confine an index's distance.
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
  bool is_whole_clause = true;  // false if the clause only implies it, as (d, id) > (x, y) does
  double in_radius = 1;         // the share of rows that a search returns, once estimated
};

// Matches upper and lower bounds.
std::optional<Range> match_range(PlannerInfo* root, const MetricIndex& index, RestrictInfo* clause);

// False for a capped distance whose cap lies within the range.
bool index_agrees_with(const Range& range);

}  // namespace metricdb::pg
