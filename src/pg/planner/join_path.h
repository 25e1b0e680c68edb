// Makes the path and the plan of a MetricJoinSearch. See join_search.h.
#pragma once

#include "pg/planner/ordering.h"

namespace metricdb::pg {

// True if `search`, a chain of nested loops, is quick to join one row: by indexes or small tables.
bool joins_by_lookups(Path* search);

// Puts `search` and the best plan of `joined` under one node. `ordering` is null for a range.
void add_join_search_path(PlannerInfo* root, RelOptInfo* joined, Path* search,
                          const Ordering* ordering);

}  // namespace metricdb::pg
