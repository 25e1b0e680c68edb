#include "pg/planner/score.h"

#include <cmath>

#include "base/rounding.h"

namespace metricdb::pg {
namespace {

constexpr double kLargestExactInteger = 0x1p53;

}  // namespace

void Score::multiply(double factor) {
  scale_ *= factor;
  shift_ *= factor;
  absolute_error_ *= std::abs(factor);
}

void Score::add(double term, Rounding rounding) {
  shift_ += term;
  // A numeric term was itself rounded to get here, which matters if the shifts cancel.
  absolute_error_ += rounding.relative * std::abs(term);
  round(rounding);
}

void Score::round(Rounding rounding) {
  relative_error_ += rounding.relative * (1 + relative_error_);
  absolute_error_ += rounding.relative * (std::abs(shift_) + absolute_error_) + rounding.absolute;
}

bool Score::invertible() const {
  return std::isnormal(scale_) && std::isfinite(shift_) && std::isfinite(absolute_error_) &&
         relative_error_ < 0.25;
}

double Score::distance_at(double bound, double direction) const {
  double reach = rises() ? bound - shift_ : shift_ - bound;
  if (relative_error_ > 0 && std::isfinite(reach)) {
    reach += direction * (absolute_error_ + relative_error_ * std::abs(bound));
    reach += direction * 2 * relative_error_ * std::abs(reach);
  }
  return reach / std::abs(scale_);
}

Radius Score::radius(Comparison comparison, Bound bound) const {
  // In SQL, NaN equals itself and is above every number.
  if (std::isnan(bound.value)) return {kInfinity, true};
  const bool with_nan = !rises() && comparison != Comparison::kEqual && !integral_distance_;

  double radius = distance_at(bound.value, +1);
  if (integral_distance_) {
    const bool excludes_radius = comparison == Comparison::kBelow && is_distance() && bound.exact &&
                                 std::abs(radius) < kLargestExactInteger;
    radius = excludes_radius ? std::ceil(radius) - 1 : std::floor(radius);
  }
  return {radius, with_nan};
}

double Score::least_distance(Comparison comparison, Bound bound) const {
  // Whole numbers tie often, so it pays to leave out the bound itself.
  if (comparison == Comparison::kAbove && integral_distance_ && is_distance() && bound.exact &&
      std::abs(bound.value) < kLargestExactInteger) {
    return std::floor(bound.value) + 1;
  }
  return std::isfinite(bound.value) ? just_below(distance_at(bound.value, -1)) : -kInfinity;
}

}  // namespace metricdb::pg
