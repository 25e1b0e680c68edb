// Estimates the share of all rows within a radius from the distances to a sample of them.
//
// Most searches keep too few rows for a sample to hold any. Near a point, the count of rows grows
// as a power of the radius, the local intrinsic dimension. That is fitted to the nearest few
// samples (Hill's estimator) and carried inwards. Where distances are expensive, only the first
// samples serve the fit. The rest are just tested against the radius, which can often be cut short.
#pragma once

#include <array>
#include <cstddef>

#include "pg/planner/score.h"

namespace metricdb::pg {

class Tally {
 public:
  Tally(Radius radius, bool integral, size_t fitted_samples);

  // A distance above this need not be exact.
  double limit() const;
  void add(double distance);
  // True once more distances would add little.
  bool is_settled() const;

  // Of all rows, the share within the radius. Requires a distance.
  double share() const;

 private:
  static constexpr size_t kNearest = 24;

  double step() const;
  double extrapolate(size_t nearest) const;

  Radius radius_;
  bool integral_;
  size_t fitted_;
  size_t count_ = 0;
  size_t inside_ = 0;
  size_t not_numbers_ = 0;
  size_t kept_ = 0;
  std::array<double, kNearest> nearest_{};  // ascending
};

}  // namespace metricdb::pg
