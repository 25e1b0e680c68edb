#include "pg/planner/distribution.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace metricdb::pg {
namespace {

// With this many samples in the ball, counting them beats the fit.
constexpr size_t kEnoughInside = 3;
// The dimension rises towards the query, except where whole numbers blur it. Fitted to the
// benchmark's sets.
constexpr double kSteepening = 1.2;
// Assumed where distances have no zero, as with inner products.
constexpr double kUsualDimension = 10;
constexpr double kGoldenRatio = 0.6180339887498949;

}  // namespace

Tally::Tally(Ball ball, bool integral) : ball_(ball), integral_(integral) {}

double Tally::limit() const {
  return kept_ < kNearest ? std::numeric_limits<double>::infinity()
                          : std::max(ball_.radius, nearest_.back());
}

void Tally::add(double distance) {
  ++count_;
  if (std::isnan(distance)) {
    ++not_numbers_;
    return;
  }
  if (distance <= ball_.radius) ++inside_;
  if (kept_ == kNearest && distance >= nearest_.back()) return;
  // A whole number stands for the interval up to the next one. Spread its samples over that.
  if (integral_) {
    const double turns = static_cast<double>(count_) * kGoldenRatio;
    distance += turns - std::floor(turns);
    if (kept_ == kNearest && distance >= nearest_.back()) return;
  }
  size_t place = kept_ < kNearest ? kept_++ : kNearest - 1;
  for (; place > 0 && nearest_[place - 1] > distance; --place)
    nearest_[place] = nearest_[place - 1];
  nearest_[place] = distance;
}

double Tally::share() const {
  auto rows = static_cast<double>(inside_);
  if (inside_ < kEnoughInside && kept_ > kEnoughInside) {
    rows = std::clamp(extrapolate(), 0.3 * rows, rows + 2);
  }
  if (ball_.with_nan) rows += static_cast<double>(not_numbers_);
  return std::min(rows / static_cast<double>(count_), 1.0);
}

// The samples that the ball would hold on average.
double Tally::extrapolate() const {
  const size_t below = kept_ - 1;
  const double edge = nearest_[below];
  const double radius = ball_.radius + (integral_ ? 1 : 0);
  const bool has_zero = nearest_[0] >= 0;
  const auto depth = [&](double distance) {
    return has_zero ? -std::log(std::max(distance / edge, 1e-3)) : edge - distance;
  };
  double total_depth = 0;
  for (size_t i = 0; i < below; ++i) total_depth += depth(nearest_[i]);
  if (!(total_depth > 0) || (has_zero && radius <= 0)) return 0;

  const double rate = (integral_ ? 1 : kSteepening) * static_cast<double>(below - 1) / total_depth;
  double steps = rate * depth(radius);
  // Put a zero where the usual dimension would have it.
  if (!has_zero) steps = -kUsualDimension * std::log(std::max(1 - steps / kUsualDimension, 0.0));
  const double rows = static_cast<double>(below) * std::exp(-steps);
  return std::isnan(rows) ? 0 : rows;
}

}  // namespace metricdb::pg
