// A search under a join, where the other tables may reject most rows.
//
// No estimate says whether to search and then join, or to join without the index. So the joins are
// planned twice, and both plans go under one MetricJoinSearch node, which decides while it runs.
// The node returns all the rows that the query needs, and the server sorts or groups them as usual.
#pragma once

#include "pg/planner/ordering.h"

namespace metricdb::pg {

// True if a scan of `table` may be offered: running part of the joins and starting again changes
// nothing. `ordering` is null for a range.
bool can_search_join(PlannerInfo* root, const RelOptInfo* table, const Ordering* ordering);

// Keeps a MetricScan for the second planning of the joins. `instead` is added to the table's paths
// if that does not use the scan, and may be null.
void offer_to_join(PlannerInfo* root, Path* scan, const Ordering* ordering, Path* instead);

// Called once, when the library is loaded.
void install_join_search_hook();

}  // namespace metricdb::pg
