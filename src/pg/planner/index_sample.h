// Measures a sample of an index's keys, which the connection keeps between queries.
#pragma once

#include <optional>

#include "pg/planner/metric_index.h"
#include "pg/planner/score.h"

namespace metricdb::pg {

// Each returns nothing if the sample cannot tell, or if the user may not read the keys.

// The share of the keys within a radius of `query`.
std::optional<double> share_around(PlannerInfo* root, const MetricIndex& index, const Const* query,
                                   Radius radius);

// The same around the rows themselves, for a query that is not known.
struct UsualShare {
  double median;
  double mean;
};
std::optional<UsualShare> usual_share(PlannerInfo* root, const MetricIndex& index, Radius radius);

}  // namespace metricdb::pg
