// The share of an index's rows that a range keeps.
#pragma once

#include "pg/planner/conditions.h"

namespace metricdb::pg {

// Nothing if the server's own guess is as good.
std::optional<double> range_selectivity(PlannerInfo* root, const MetricIndex& index,
                                        const Range& range);

}  // namespace metricdb::pg
