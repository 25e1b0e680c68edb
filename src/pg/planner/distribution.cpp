#include "pg/planner/distribution.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/rounding.h"

namespace metricdb::pg {
namespace {

// With this many samples in the radius, counting them beats the fit.
constexpr size_t kEnoughInside = 3;
// With this many, the count is good to within a factor of two.
constexpr size_t kPlentyInside = 8;
// A fit to few samples is noisy, and one to many may reach into other clusters. Either fault mostly
// flattens the curve, so fits to several numbers are made and the steepest is believed.
constexpr size_t kFewNearest = 8;
constexpr size_t kNearestStep = 4;
// Multiplies the fitted intrinsic dimension, which is higher near the query than the samples show.
// It is not applied to integer distances. Fitted to the benchmark's sets.
constexpr double kSteepening = 1.35;
// Assumed where distances have no zero, as with inner products.
constexpr double kUsualDimension = 10;
constexpr double kGoldenRatio = 0.6180339887498949;

}  // namespace

Tally::Tally(Radius radius, bool integral, size_t fitted_samples)
    : radius_(radius), integral_(integral), fitted_(fitted_samples) {}

bool Tally::is_settled() const { return count_ >= fitted_ && inside_ >= kPlentyInside; }

double Tally::limit() const {
  if (count_ >= fitted_) return radius_.value;
  return kept_ < kNearest ? kInfinity : std::max(radius_.value, nearest_.back());
}

void Tally::add(double distance) {
  ++count_;
  if (std::isnan(distance)) {
    ++not_numbers_;
    return;
  }
  if (distance <= radius_.value) ++inside_;
  if (count_ > fitted_ || (kept_ == kNearest && distance >= nearest_.back())) return;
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
    double fit = extrapolate(kept_);
    for (size_t nearest = kFewNearest; nearest < kept_; nearest += kNearestStep)
      fit = std::min(fit, extrapolate(nearest));
    rows = std::clamp(fit * static_cast<double>(count_), 0.3 * rows, rows + 2);
  }
  if (radius_.with_nan) rows += static_cast<double>(not_numbers_);
  return std::min(rows / static_cast<double>(count_), 1.0);
}

// The gap between whole distances. Between hashes with a fixed number of ones, it is two.
double Tally::step() const {
  const auto above_first = [&](double distance) {
    return std::floor(distance) - std::floor(nearest_[0]);
  };
  const auto is_even = [&](double distance) { return std::fmod(above_first(distance), 2) == 0; };
  const std::span kept(nearest_.data(), kept_);
  return above_first(kept.back()) > 0 && std::ranges::all_of(kept, is_even) ? 2 : 1;
}

// The share in the radius, by a fit to the `nearest` samples.
double Tally::extrapolate(size_t nearest) const {
  const size_t below = nearest - 1;
  const double gap = integral_ ? step() : 1;
  const auto spread = [&](double distance) {
    return distance + (gap - 1) * (distance - std::floor(distance));
  };
  const double edge = spread(nearest_[below]);
  // Up to the next distance that can occur.
  const double first = std::floor(nearest_[0]);
  const double radius =
      integral_ ? first + gap * (std::floor((radius_.value - first) / gap) + 1) : radius_.value;
  const bool has_zero = nearest_[0] >= 0;
  const auto depth = [&](double distance) {
    return has_zero ? -std::log(std::max(distance / edge, 1e-3)) : edge - distance;
  };
  double total_depth = 0;
  for (size_t i = 0; i < below; ++i) total_depth += depth(spread(nearest_[i]));
  if (!(total_depth > 0) || (has_zero && radius <= 0)) return 0;

  const double rate = (integral_ ? 1 : kSteepening) * static_cast<double>(below - 1) / total_depth;
  double steps = rate * depth(radius);
  // Put a zero where the usual dimension would have it.
  if (!has_zero) steps = -kUsualDimension * std::log(std::max(1 - steps / kUsualDimension, 0.0));
  const double rows = static_cast<double>(below) * std::exp(-steps);
  return std::isnan(rows) ? 0 : rows / static_cast<double>(std::min(count_, fitted_));
}

}  // namespace metricdb::pg
