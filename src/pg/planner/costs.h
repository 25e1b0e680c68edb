// What distances and index scans cost. estimate_cost() is declared in planner.h.
#pragma once

#include "pg/planner/distance.h"

namespace metricdb::pg {

// About how many nanoseconds the index takes to measure one key.
double distance_time(PlannerInfo* root, const MetricIndex& index);

// What one call of the distance costs beyond its function's declared cost, which knows nothing of
// the keys' size or of TOAST.
Cost undeclared_cost(PlannerInfo* root, const MetricIndex& index, const Measure& measure);

}  // namespace metricdb::pg
