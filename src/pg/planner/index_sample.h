// Measures a sample of an index's keys, which the connection keeps while the index keeps its size.
#pragma once

#include <optional>

#include "pg/planner/metric_index.h"
#include "pg/planner/score.h"

namespace metricdb::pg {

// Each returns a share of the rows with a key, or nothing if the sample cannot tell or the user may
// not read the keys.

// Around `query`.
std::optional<double> share_around(PlannerInfo* root, const MetricIndex& index, const Const* query,
                                   Ball ball);

// Around the rows themselves, for a query that is not known.
struct UsualShare {
  double median;
  double mean;
};
std::optional<UsualShare> usual_share(PlannerInfo* root, const MetricIndex& index, Ball ball);

}  // namespace metricdb::pg
