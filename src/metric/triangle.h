// What the triangle inequality says of distances that were not measured.
#pragma once

#include <algorithm>

namespace metricdb {

// Computed distances obey d(x, y) * (1 - drift) <= relaxation * (d(x, z) + d(z, y)) + slack.
struct Triangle {
  double relaxation = 1;
  double slack = 0;
  double drift = 0;  // below 1

  // A lower bound on d(x, y), given that d(x, z) and d(z, y) lie in these ranges.
  // An infinite distance proves nothing beside another, and gives 0.
  double lower(double x_low, double x_high, double y_low, double y_high) const {
    const double x_beyond = (x_low * (1 - drift - kRounding) - slack) / relaxation - y_high;
    const double y_beyond = (y_low * (1 - drift - kRounding) - slack) / relaxation - x_high;
    return std::max(std::max(0.0, x_beyond), y_beyond);
  }

  // An upper bound on d(x, y), given upper bounds on d(x, z) and d(z, y).
  double upper(double x_high, double y_high) const {
    return (relaxation * (x_high + y_high) + slack) / (1 - drift) * (1 + kRounding);
  }

  // A lower bound on d(q, x) for any x with d(x, own) - d(x, rival) <= lead.
  double beyond_hyperplane(double to_own, double to_rival, double lead) const {
    if (relaxation != 1) return 0;
    const double kept = 1 - drift;
    const double gap = to_own * (kept - kRounding) - lead - (to_rival + slack) / kept - slack;
    return std::max(0.0, gap * kept / 2);
  }

  // Covers the arithmetic above.
  static constexpr double kRounding = 0x1p-40;
};

}  // namespace metricdb
