#include "sketch/beyond/gauge.h"

namespace metricdb::beyond {

Gauge::Gauge(Space space, const Model& model, const Embedding& query, double heaviest) {
  const size_t dimensions = model.header.dimensions;
  const double unit = 1 / model.header.scale;
  const double rounding = space.rounding(dimensions);
  // Each product that underflows in single precision loses up to this much.
  const double underflow =
      space.arithmetic == Arithmetic::kSingle ? static_cast<double>(dimensions) * 0x1p-148 : 0;
  factor_ = unit * (1 - rounding);
  switch (space.distance) {
    case VectorDistance::kEuclidean:
      offset_ = -std::sqrt(underflow);
      break;
    case VectorDistance::kWeighted:
      factor_ *= heaviest;
      break;
    case VectorDistance::kCosine:
      // Between vectors of length 1, the distance is half the square of the Euclidean one.
      squared_ = true;
      factor_ = unit * unit / 2;
      offset_ = -(2.1 * rounding + 0x1p-20);  // the second part for rounding them to floats
      break;
    case VectorDistance::kNegativeInnerProduct:
      signed_ = true;
      factor_ = unit * query.length * kProductMargin;
      offset_ = -underflow;
      break;
    case VectorDistance::kIntersection: {
      // min(q, x) is q less x's shortfall. The first rest and the first level sum to the query's
      // offset from the centre.
      double total = query.values[model.header.coordinates];
      for (size_t i = 0; i < model.layouts[0].count; ++i) total += query.values[i];
      double centre = 0;
      double size = 1 + std::abs(total) * unit;
      for (const float value : model.centre) {
        centre += value;
        size += std::abs(value);
      }
      offset_ = 1 - (centre + total * unit) - rounding * size - query.error * unit;
      break;
    }
    case VectorDistance::kManhattan:
    case VectorDistance::kChebyshev:
      break;
  }
}

}  // namespace metricdb::beyond
