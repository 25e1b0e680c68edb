// The planner's entry points, which the library installs when it is loaded.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <access/amapi.h>
}

namespace metricdb::pg {

void install_planner_hooks();

// The access method's amcostestimate, for scans that the server plans itself: those by `=` alone.
// The planner also recognises a metric index by this function.
void estimate_cost(PlannerInfo* root, IndexPath* path, double loop_count, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages);

}  // namespace metricdb::pg
