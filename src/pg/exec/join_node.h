// The MetricJoinSearch node: the executor's side of planner/join_search.h.
//
// It measures what share of the rows the joins keep, and then chooses a plan. It holds a
// search's rows back until it has them all, so nothing has been returned if that has to give up.
#pragma once

namespace metricdb::pg {

// Called once, when the library is loaded.
void register_join_node();

}  // namespace metricdb::pg
