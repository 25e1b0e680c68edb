// Bounds on distances that were not computed, from known ones and the triangle inequality.
#pragma once

#include <algorithm>

namespace metricdb {

// The triangle inequality, loosened so that distances obey it as they are computed:
//   d(x, y) * (1 - drift) <= relaxation * (d(x, z) + d(z, y)) + slack
struct Triangle {
  double relaxation = 1;  // 1 for a metric; 2 for the square of one
  double slack = 0;       // allows for absolute rounding error
  double drift = 0;       // allows for relative rounding error; below 1

  // A lower bound on d(x, y), given d(x, z) in [x_low, x_high] and d(z, y) in [y_low, y_high]. It
  // is 0 if both distances are infinite.
  double lower(double x_low, double x_high, double y_low, double y_high) const {
    const double x_beyond = (x_low * (1 - drift - kRounding) - slack) / relaxation - y_high;
    const double y_beyond = (y_low * (1 - drift - kRounding) - slack) / relaxation - x_high;
    return std::max(std::max(0.0, x_beyond), y_beyond);
  }

  // An upper bound on d(x, y), given upper bounds on d(x, z) and d(z, y).
  double upper(double x_high, double y_high) const {
    return (relaxation * (x_high + y_high) + slack) / (1 - drift) * (1 + kRounding);
  }

  // The generalised hyperplane bound. Given a query's distances to two centres, `own` and `rival`,
  // it is a lower bound on d(query, x) for any x with d(x, own) - d(x, rival) <= lead.
  double beyond_hyperplane(double to_own, double to_rival, double lead) const {
    if (relaxation != 1) return 0;
    const double kept = 1 - drift;
    const double gap = to_own * (kept - kRounding) - lead - (to_rival + slack) / kept - slack;
    return std::max(0.0, gap * kept / 2);
  }

  // A relative margin for the rounding in this struct's own arithmetic.
  static constexpr double kRounding = 0x1p-40;
};

inline constexpr Triangle kExactTriangle;

}  // namespace metricdb
