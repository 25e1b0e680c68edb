// Keeps the server's choice between a prepared statement's custom and generic plans as it would be
// without the metric index.
//
// The server settles on the generic plan if that costs no more than the custom ones did. A search
// is cheap in both, but the plan that it falls back on may be far worse in the generic one: a scan
// of the table, where the parameter's value would have led to an index. So such a statement is
// given the cost of the plan that it falls back on.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// For a search with conditions that may make it fall back on a plan of that cost.
void note_alternative_cost(const PlannerInfo* root, Cost cost);

// Call with the statement's final paths.
void charge_alternative_costs(const PlannerInfo* root, RelOptInfo* result);

}  // namespace metricdb::pg
