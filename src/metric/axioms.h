// Checks the metric axioms (identity, symmetry, the triangle inequality) on a sample of keys.
#pragma once

#include <array>
#include <exception>
#include <span>

#include "metric/metric.h"
#include "metric/triangle.h"

namespace metricdb {

// A matrix of the distances from each of the first `rows` keys to all keys.
class DistanceTable {
 public:
  DistanceTable(std::span<const Bytes> keys, size_t rows, const Metric& metric, Host& host);

  const Metric& metric() const { return metric_; }
  std::span<const Bytes> keys() const { return keys_; }
  size_t rows() const { return cells_.size() / keys_.size(); }
  std::span<const double> cells() const { return span_of(cells_); }
  std::span<const double> row(size_t row) const {
    return cells().subspan(row * keys_.size(), keys_.size());
  }
  // The greatest finite distance.
  double scale() const { return scale_; }

 private:
  const Metric& metric_;
  std::span<const Bytes> keys_;
  Vector<double> cells_;
  double scale_ = 0;
};

// A counterexample to an axiom. It is thrown itself only if Metric::explain() throws no Error.
struct AxiomViolation : std::exception {
  enum class Axiom {
    kIdentity,  // distances[0] is d(x, x)
    kSymmetry,  // distances are d(x, y) and d(y, x)
    kTriangle,  // distances are d(x, y), d(x, z) and d(z, y)
  };

  AxiomViolation(Axiom axiom, std::array<Bytes, 3> keys, std::array<double, 3> distances)
      : axiom(axiom), keys(keys), distances(distances) {}

  const char* what() const noexcept override { return "the distance is not a metric"; }

  Axiom axiom;
  std::array<Bytes, 3> keys;  // x, y, z
  std::array<double, 3> distances;
};

inline constexpr const char* kTriangleHint =
    "For a squared Euclidean distance or 1 - cosine, take the square root, which sorts the same, "
    "or give metric_define relaxation => 2. If the excess is rounding, give it a greater "
    "tolerance.";

// Raised when a search finds a row's exact distance below its lower bound, which a metric rules
// out.
[[noreturn]] void throw_bound_broken();

// Throws if the table breaks an axiom. Otherwise returns the inequality that searches may rely on.
// `tolerance` is a distance's rounding error, as a fraction of the table's scale or of the
// distance.
Triangle check_axioms(const DistanceTable& table, double relaxation, double tolerance, Host& host);

// Computes the distances between three keys, and throws if they break the inequality.
void check_triangle(std::array<Bytes, 3> keys, const Triangle& triangle, const Metric& metric,
                    Host& host);

}  // namespace metricdb
