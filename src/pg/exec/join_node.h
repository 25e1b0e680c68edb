// The MetricJoinSearch node: the executor's side of planner/join_search.h.
//
// It measures what share of the rows the joins keep, and then searches or sorts. It holds the
// results back until the LIMIT is reached, so nothing has been returned if a search has to give up.
#pragma once

namespace metricdb::pg {

// Called once, when the library is loaded.
void register_join_node();

}  // namespace metricdb::pg
