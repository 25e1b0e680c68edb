// Limits the harm of a wrong guess about a filter.
//
// An ordered scan under a filter is chosen on the guess that accepted rows are spread evenly. If
// they are rare, or all far from the query, it reads most of the table one row at a time. So such a
// plan gets a budget of rows, and the plan that filters first and sorts takes over when that is
// spent.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// Wraps those paths of the query's sorted result that run this risk.
void add_fallbacks(PlannerInfo* root, RelOptInfo* ordered);

}  // namespace metricdb::pg
