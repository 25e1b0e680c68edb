#include "metric/axioms.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/rounding.h"

namespace metricdb {
namespace {

using Axiom = AxiomViolation::Axiom;

// A d(x, x) above this fraction of the greatest distance is not rounding. Chosen, not measured.
constexpr double kMaxSelfDistance = 0.25;

[[noreturn]] void refuse(const Metric& metric, const AxiomViolation& violation) {
  metric.explain(violation);
  throw violation;
}

// Checks that d(x, x) is about zero, and returns its greatest value. A small one is rounding error,
// as in a great-circle distance by acos. A large one means that the function is a similarity.
//
// If the sampled keys are all nearly equal, rounding error is as large as any distance. That case
// is told apart by some d(x, x) being exactly zero, or by all distances being the same.
double check_identity(const DistanceTable& table) {
  size_t worst = 0;
  double noise = 0;
  bool some_exact = false;
  for (size_t x = 0; x < table.rows(); ++x) {
    const double own = table.row(x)[x];
    if (own > noise) std::tie(worst, noise) = std::pair(x, own);
    some_exact = some_exact || own == 0;
  }
  const bool flat = std::ranges::all_of(table.cells(), [&](double cell) { return cell == noise; });
  if (noise > table.scale() * kMaxSelfDistance && !some_exact && !flat)
    refuse(table.metric(), {Axiom::kIdentity, {table.keys()[worst]}, {noise}});
  return noise;
}

void check_symmetry(const DistanceTable& table, double error) {
  for (size_t x = 0; x < table.rows(); ++x) {
    for (size_t y = 0; y < table.rows(); ++y) {
      const double forth = table.row(x)[y];
      const double back = table.row(y)[x];
      if (forth > back + error) {
        refuse(table.metric(),
               {Axiom::kSymmetry, {table.keys()[x], table.keys()[y]}, {forth, back}});
      }
    }
  }
}

// Reports the worst triangle, which shows what relaxation would cover the sample.
void check_triangles(const DistanceTable& table, const Triangle& triangle, Host& host) {
  const std::span<const Bytes> keys = table.keys();
  AxiomViolation worst(Axiom::kTriangle, {}, {});
  double worst_ratio = 0;
  const auto check = [&](size_t x, size_t y, size_t z, double xy, double xz, double zy) {
    if (xy <= triangle.upper(xz, zy)) return;
    if (xy / (xz + zy) <= worst_ratio) return;
    worst_ratio = xy / (xz + zy);
    worst.keys = {keys[x], keys[y], keys[z]};
    worst.distances = {xy, xz, zy};
  };
  for (size_t a = 0; a < table.rows(); ++a) {
    host.check_cancel();
    const std::span<const double> from_a = table.row(a);
    for (size_t b = 0; b < a; ++b) {
      const std::span<const double> from_b = table.row(b);
      for (size_t c = a + 1; c < keys.size(); ++c) {
        check(a, b, c, from_a[b], from_a[c], from_b[c]);
        check(a, c, b, from_a[c], from_a[b], from_b[c]);
        check(b, c, a, from_b[c], from_a[b], from_a[c]);
      }
    }
  }
  if (worst_ratio > 0) refuse(table.metric(), worst);
}

}  // namespace

DistanceTable::DistanceTable(std::span<const Bytes> keys, size_t rows, const Metric& metric,
                             Host& host)
    : metric_(metric), keys_(keys), cells_(rows * keys.size(), host) {
  for (size_t row = 0; row < rows; ++row) {
    metric.probe(keys[row], host)->measure_all(keys, kInfinity, &cells_[row * keys.size()], host);
  }
  for (const double cell : cells_) {
    if (cell < kInfinity) scale_ = std::max(scale_, cell);
  }
}

void throw_bound_broken() {
  throw Error(ErrorKind::kInvalidValue,
              "the index's distance function breaks the triangle inequality",
              "A row is nearer to the query than its stored distances allow. If the function has "
              "changed since the index was built, run REINDEX.",
              kTriangleHint);
}

Triangle check_axioms(const DistanceTable& table, double relaxation, double tolerance, Host& host) {
  const double error = tolerance * table.scale() + 2 * check_identity(table);
  // Each of a triangle's three sides may be off.
  const Triangle triangle{relaxation, (1 + 2 * relaxation) * error,
                          2 * tolerance / (1 + tolerance)};
  check_symmetry(table, 2 * error);
  check_triangles(table, triangle, host);
  return triangle;
}

void check_triangle(std::array<Bytes, 3> keys, const Triangle& triangle, const Metric& metric,
                    Host& host) {
  check_triangles(DistanceTable(keys, 2, metric, host), triangle, host);
}

}  // namespace metricdb
