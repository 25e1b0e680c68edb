// Keeps the plans that take their order from a search as usable as the sort that they replace.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// A sort can be read backwards, so a cursor over it can too without being declared SCROLL. So can a
// MetricScan, but not a merge, a join or an incremental sort above one. This puts a Material node
// over such paths of the query's sorted result, which stores nothing unless it is asked to.
//
// That node also keeps a LIMIT from the Incremental Sort; see has_varying_limit().
void materialize_ordered_paths(PlannerInfo* root, RelOptInfo* ordered);

}  // namespace metricdb::pg
