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

// Charges the sorted paths of a join, one of which takes its order from `scan`, for the sort key.
// Their scans are charged for the larger first batch that expect_join_rows() has asked for.
void charge_for_join_ordering(PlannerInfo* root, RelOptInfo* ordered, const IndexPath* scan);

// The server plans a cursor to be read for a tenth of its rows. One over a search is read for a
// few, as postgres_fdw's are, so this lowers the cost of its ordered scans to match.
void discount_for_cursor(PlannerInfo* root, RelOptInfo* ordered);

}  // namespace metricdb::pg
