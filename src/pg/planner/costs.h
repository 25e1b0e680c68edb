// What distances and searches cost. estimate_cost() is declared in planner.h.
#pragma once

#include "pg/planner/distance.h"
#include "pg/planner/work.h"

namespace metricdb::pg {

// Between the nanoseconds of work.h and the server's unit.
Cost cost_of(double time);
double time_of(Cost cost);

// Nanoseconds for the index to compute the distance to one key.
double distance_time(PlannerInfo* root, const MetricIndex& index);

// Nanoseconds for the executor to detoast one row's key and compute its distance.
double row_distance_time(PlannerInfo* root, const MetricIndex& index);

// What one call of the distance costs beyond its function's declared cost, which knows nothing of
// the keys' size or of TOAST.
Cost undeclared_cost(PlannerInfo* root, const MetricIndex& index, const Measure& measure);

// For a search whose filter columns leave `share` of the index's rows, and by `=` alone
// `equal_share`.
SearchCost search_cost(PlannerInfo* root, const MetricIndex& index, double share,
                       double equal_share);

// The cost of reading `rows` scattered rows of `table`, in one of `loops` scans.
Cost fetch_cost(PlannerInfo* root, const RelOptInfo* table, double rows, double loops);

// True if a setting such as enable_seqscan = off discourages `path`.
bool is_disabled(const Path* path);

}  // namespace metricdb::pg
