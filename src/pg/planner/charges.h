// Adds undeclared_cost() to every plan that computes a distance. Without it, a scan of a table
// whose vectors are toasted looks twenty times cheaper than it is.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// `uses` lists the table's IndexUse.

// Charges the paths that `table` has, and the clauses, from which later paths are costed.
void charge_for_ranges(PlannerInfo* root, RelOptInfo* table, List* uses);

// Charges the paths that `table` has for the sort key, unless that is computed above a join.
void charge_for_ordering(PlannerInfo* root, RelOptInfo* table, List* uses);

}  // namespace metricdb::pg
