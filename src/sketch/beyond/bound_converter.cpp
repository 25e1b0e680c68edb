#include "sketch/beyond/bound_converter.h"

namespace metricdb::beyond {

BoundConverter::BoundConverter(Space space, const Model& model, const Projection& query,
                               double max_root_weight) {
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
      factor_ *= max_root_weight;
      break;
    case VectorDistance::kCosine:
      // Between vectors of length 1, the distance is half the square of the Euclidean one.
      squared_ = true;
      factor_ = unit * unit / 2;
      offset_ = -(2.1 * rounding + 0x1p-20);  // 2^-20 covers normalising the vectors in floats
      break;
    case VectorDistance::kNegativeInnerProduct:
      signed_ = true;
      factor_ = unit * query.length * kProductMargin;
      offset_ = -underflow;
      break;
    case VectorDistance::kIntersection: {
      // min(q, x) = q - max(0, q - x). Codes bound the sum of the second terms, so the offset needs
      // the sum of q. Level 0's coordinates and residual add up to that sum, less the centre's.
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
