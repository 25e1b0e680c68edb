// Converts between a separation and a distance. Codes give a lower bound on the separation, which
// is in the model's scaled coordinates; the tree needs one on the distance that a Probe computes.
#pragma once

#include "sketch/beyond/projection.h"

namespace metricdb::beyond {

// An inner product's query is shortened by this factor, so that rounding leaves it no longer
// than 1.
inline constexpr double kProductMargin = 1.01;

// For every row, distance >= offset + factor * separation. Under cosine the separation is squared.
class BoundConverter {
 public:
  BoundConverter() = default;
  // `max_root_weight` is the square root of the query's greatest weight, or 1.
  BoundConverter(Space space, const Model& model, const Projection& query, double max_root_weight);

  // A lower bound on the distance. A separation of minus infinity or NaN means that there is none.
  float distance_at(double separation) const {
    if (!(separation > -kInfinity)) return -kFloatInfinity;
    if (!signed_) separation = std::max(0.0, separation);
    return round_down(offset_ + factor_ * separation * (squared_ ? separation : 1));
  }

  // Rows with a greater separation are beyond `limit`.
  double separation_at(double limit) const {
    const double room = (limit - offset_) / factor_;
    return squared_ ? std::copysign(std::sqrt(std::abs(room)), room) : room;
  }

 private:
  double factor_ = 1;
  double offset_ = 0;
  bool squared_ = false;
  bool signed_ = false;
};

}  // namespace metricdb::beyond
