// The executor's side of fallback.h. It holds back the first plan's rows until the LIMIT is
// reached, so nothing has been returned if the second plan has to take over.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

inline constexpr const char* kFallbackName = "MetricSearch";

// `plans` holds the ordered search, then the sort. `offset` may be null.
Plan* make_fallback_node(List* targets, List* plans, Node* limit, Node* offset, int budget);

void register_fallback_node();

}  // namespace metricdb::pg
