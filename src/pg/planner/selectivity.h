// The share of an index's rows that a range keeps.
#pragma once

#include "pg/planner/conditions.h"

namespace metricdb::pg {

struct RangeShares {
  double kept;     // by the condition
  double in_ball;  // returned by a scan, which knows only the radius
};

// Nothing if the server's own guess is as good.
std::optional<RangeShares> estimate_range(PlannerInfo* root, const MetricIndex& index,
                                          const Range& range);

}  // namespace metricdb::pg
