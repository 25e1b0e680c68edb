// A score is a distance after constant shifts, scales and casts, such as 1 - distance.
//
// Every step rounds, but none reverses two values. So rows in order of distance are in order of
// score, and a bound on the score gives a bound on the distance once it is widened for rounding.
#pragma once

#include <cstdint>

namespace metricdb::pg {

// How a condition confines the distance.
enum class Comparison : uint8_t { kBelow, kAtMost, kEqual, kAtLeast, kAbove };

inline Comparison mirrored(Comparison comparison) {
  return static_cast<Comparison>(static_cast<int>(Comparison::kAbove) -
                                 static_cast<int>(comparison));
}

inline bool has_radius(Comparison comparison) { return comparison <= Comparison::kEqual; }

// The value that a score is compared with.
struct Bound {
  double value;
  bool exact;  // false if the conversion to double may have rounded
};

// The rows that a comparison may accept.
struct Radius {
  double value;
  bool with_nan;
};

// The error of one step: at most relative * |result| + absolute.
struct Rounding {
  double relative;
  double absolute;
};

// |computed score - (scale * d + shift)| <= relative_error * |scale * d| + absolute_error
class Score {
 public:
  Score() = default;
  explicit Score(bool integral_distance) : integral_distance_(integral_distance) {}

  // For an operand that is exactly `sign` times the distance.
  void scale_distance(double sign) { scale_ *= sign; }
  void multiply(double factor);
  void add(double term, Rounding rounding);
  void round(Rounding rounding);

  // False after a factor of zero, a constant that is not finite, or an overflow.
  bool invertible() const;
  bool rises() const { return scale_ > 0; }
  bool shifted() const { return shift_ != 0; }
  bool integral_distance() const { return integral_distance_; }
  bool is_distance() const { return scale_ == 1 && shift_ == 0 && relative_error_ == 0; }

  // Holds every distance whose score passes the comparison. Requires has_radius(comparison).
  Radius radius(Comparison comparison, Bound bound) const;
  // For the other comparisons: no distance below the result has a score that passes.
  double least_distance(Comparison comparison, Bound bound) const;

 private:
  // The distance whose score is `bound`, moved by the greatest error: up for +1, down for -1.
  double distance_at(double bound, double direction) const;

  double scale_ = 1;
  double shift_ = 0;
  double relative_error_ = 0;
  double absolute_error_ = 0;
  bool integral_distance_ = false;
};

}  // namespace metricdb::pg
