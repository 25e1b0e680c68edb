// Directed rounding. Lower bounds are rounded down and upper bounds up, so that they stay valid.
#pragma once

#include <cmath>
#include <limits>

namespace metricdb {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

// The least float that is not below `value`.
inline float round_up(double value) {
  const auto nearest = static_cast<float>(value);
  return nearest < value ? std::nextafter(nearest, kFloatInfinity) : nearest;
}

// The greatest float that is not above `value`.
inline float round_down(double value) { return -round_up(-value); }

// The greatest double below `value`. It turns `d < r` into `d <= just_below(r)`.
inline double just_below(double value) { return std::nextafter(value, -kInfinity); }

}  // namespace metricdb
