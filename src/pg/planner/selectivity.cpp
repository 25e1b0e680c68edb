#include "pg/planner/selectivity.h"

namespace metricdb::pg {

std::optional<double> range_selectivity(PlannerInfo* /*root*/, const MetricIndex& index,
                                        const Range& range) {
  if (!has_radius(range.comparison)) return {};
  // People choose radii that keep a handful of rows.
  return std::min(10 / std::max(index.info->tuples, 1.0), 0.01);
}

}  // namespace metricdb::pg
