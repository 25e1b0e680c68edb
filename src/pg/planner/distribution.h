// Estimates the share of all rows within a radius from the distances to a sample of them.
//
// Most searches keep too few rows for a sample to hold any. Near a point, the count of rows grows
// as a power of the radius, the local intrinsic dimension. That is fitted to the nearest few
// samples (Hill's estimator) and carried inwards.
#pragma once

#include <array>
#include <cstddef>

#include "pg/planner/score.h"

namespace metricdb::pg {

class Tally {
 public:
  Tally(Ball ball, bool integral);

  // A distance above this need not be exact.
  double limit() const;
  void add(double distance);

  // Of all rows, the share in the ball. Requires a distance.
  double share() const;

 private:
  static constexpr size_t kNearest = 13;

  double extrapolate() const;

  Ball ball_;
  bool integral_;
  size_t count_ = 0;
  size_t inside_ = 0;
  size_t not_numbers_ = 0;
  size_t kept_ = 0;
  std::array<double, kNearest> nearest_{};  // ascending
};

}  // namespace metricdb::pg
