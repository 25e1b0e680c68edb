// The share of an index's rows that a range keeps.
#pragma once

#include "pg/planner/ranges.h"

namespace metricdb::pg {

struct RangeShares {
  double kept;       // by the condition
  double in_radius;  // returned by a scan, which knows only the radius
};

// The share within a radius of which nothing is known.
double guessed_share(const MetricIndex& index);

// Nothing if the server's own guess is as good. Without `may_sample`, the query is taken to be a
// typical row, which spares measuring it.
std::optional<RangeShares> estimate_range(PlannerInfo* root, const MetricIndex& index,
                                          const Range& range, bool may_sample);

}  // namespace metricdb::pg
