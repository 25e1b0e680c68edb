// ORDER BY distance LIMIT k over a join, where the other tables may reject most rows.
//
// No estimate says whether to search and then join, or to join and then sort. So both plans go
// under one MetricJoinSearch node, which decides while it runs.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// True if running part of the query and starting again changes nothing.
bool can_search_join(PlannerInfo* root);

// Gives an ordered scan costs with which it outlives the planning of the joins, and yet never
// becomes part of the plan that sorts.
void reserve_for_join_search(const RelOptInfo* table, Path* scan);

// Finishes the paths of the query's sorted result that take their order from a search.
void finish_ordered_paths(PlannerInfo* root, const RelOptInfo* input, RelOptInfo* ordered);

}  // namespace metricdb::pg
