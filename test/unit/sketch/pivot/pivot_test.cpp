#include "sketch/pivot/pivot.h"

#include <functional>
#include <numbers>

#include "metric/axioms.h"
#include "support/sketch_check.h"

namespace metricdb::testing {
namespace {

struct Point {
  double x;
  double y;
};

using Formula = double (*)(Point, Point);

double euclid(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }
double squared(Point a, Point b) { return std::pow(euclid(a, b), 2); }
double in_floats(Point a, Point b) { return static_cast<float>(std::abs(a.x - b.x)); }
double blocks(Point a, Point b) {
  return std::abs(std::floor(a.x) - std::floor(b.x)) + std::abs(std::floor(a.y) - std::floor(b.y));
}

double great_circle(Point a, Point b) {
  constexpr double kRadian = std::numbers::pi / 180;
  const double cosine =
      std::sin(a.y * kRadian) * std::sin(b.y * kRadian) +
      std::cos(a.y * kRadian) * std::cos(b.y * kRadian) * std::cos((a.x - b.x) * kRadian);
  return 6371e3 * std::acos(std::clamp(cosine, -1.0, 1.0));
}

class PointMetric final : public Metric {
 public:
  explicit PointMetric(Formula formula) : formula_(formula) {}

  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<From>(host, *this, query);
  }

  mutable size_t calls = 0;

 private:
  struct From final : Probe {
    From(const PointMetric& metric, Bytes query) : metric(metric), query(query) {}

    double distance(Bytes key, double /*limit*/) override {
      if (key.size() != sizeof(Point) || query.size() != sizeof(Point))
        throw_corrupt("Not a point.");
      ++metric.calls;
      const double found = metric.formula_(load<Point>(key.data()), load<Point>(query.data()));
      if (std::isnan(found)) throw_corrupt("Not a number.");
      return found;
    }

    const PointMetric& metric;
    Bytes query;
  };

  Formula formula_;
};

Keys points(uint64_t seed, size_t count, double side, double origin = 0) {
  Random random(seed);
  Keys keys(count, Key(sizeof(Point)));
  for (Key& key : keys)
    store(key.data(), Point{origin + side * random.fraction(), origin + side * random.fraction()});
  return keys;
}

// Trains on a square of one side, and stores and searches squares of that and another.
void check_bounds(Formula formula, MetricProperties properties, double trained, double later,
                  double origin = 0) {
  SCOPED_TRACE(::testing::Message() << trained << " then " << later);
  const PointMetric metric(formula);
  const PivotFamily family(properties);
  const Keys training = points(1, 40, trained, origin);
  Keys rows = points(2, 60, later, origin);
  rows.insert(rows.end(), training.begin(), training.end());
  SketchCheck check(metric, family, training, rows, {}, training.size());
  EXPECT_GT(check.sketch().summary().pivots, 0);
  check.check({rows[0], rows[1], rows.back(), points(3, 1, later, origin)[0]});
  check.check_damage(rows[0], 20);

  const Triangle& triangle = check.sketch().triangle();
  const auto d = [&](size_t a, size_t b) {
    return formula(load<Point>(rows[a].data()), load<Point>(rows[b].data()));
  };
  Random random(4);
  for (int i = 0; i < 2000; ++i) {
    const auto [q, x, own, rival] =
        std::array{random.below(100), random.below(100), random.below(100), random.below(100)};
    ASSERT_LE(triangle.lower(d(q, own), d(q, own), d(x, own), d(x, own)), d(q, x));
    ASSERT_GE(triangle.upper(d(q, own), d(x, own)), d(q, x));
    if (std::isinf(d(x, own)) || std::isinf(d(x, rival))) continue;
    ASSERT_LE(triangle.beyond_hyperplane(d(q, own), d(q, rival), d(x, own) - d(x, rival)), d(q, x));
  }
}

TEST(Pivot, BoundsAtAnyScale) {
  for (const double side : {1e-60, 1e-40, 1.0, 1e38, 1e100}) check_bounds(euclid, {}, side, side);
  check_bounds(euclid, {}, 1, 1e12);
}

TEST(Pivot, BoundsWholeDistancesPastTheTopCode) {
  check_bounds(blocks, {.whole = true}, 20, 20);
  check_bounds(blocks, {.whole = true}, 100, 400);
  check_bounds(blocks, {.whole = true}, 1e9, 1e9);
}

TEST(Pivot, BoundsARelaxedMetric) { check_bounds(squared, {.relaxation = 2}, 10, 30); }

TEST(Pivot, RoundingLosesNoRow) {
  check_bounds(in_floats, {.tolerance = 1e-6}, 1, 1e9);
  check_bounds(great_circle, {.tolerance = 1e-5}, 40, 1e-6, 48);
  check_bounds(great_circle, {.tolerance = 1e-5}, 1e-3, 1e-6, 48);
}

TEST(Pivot, BoundsInfiniteDistances) {
  check_bounds([](Point a, Point b) { return (a.x < 1) == (b.x < 1) ? euclid(a, b) : kInfinity; },
               {}, 2, 3);
}

TEST(Pivot, AFewPivotsServeAPlane) {
  const PointMetric metric(euclid);
  const PivotFamily family({});
  const Keys rows = points(1, 300, 1);
  SketchCheck check(metric, family, rows, rows, {}, rows.size());
  EXPECT_LE(check.sketch().summary().pivots, 12);
  EXPECT_LT(check.surviving_share(points(2, 10, 1), 3), 0.03);
}

TEST(Pivot, ABuildMakesUnder90CallsARow) {
  const PivotFamily family({.whole = true});
  for (const size_t count : {1, 2, 16, 64, 200}) {
    const PointMetric metric([](Point a, Point b) { return a.x == b.x ? 0.0 : 1.0; });
    const Keys rows = points(1, count, 1);
    const SketchCheck check(metric, family, rows, rows, {}, count);
    EXPECT_LT(metric.calls, 90 * count);
  }
}

TEST(Pivot, TheOptionSetsTheCount) {
  const PointMetric metric(euclid);
  const PivotFamily family({});
  const Keys rows = points(1, 60, 1);
  for (const uint32_t pivots : {1, 45}) {
    SketchCheck check(metric, family, rows, rows, {.pivots = pivots}, rows.size());
    EXPECT_EQ(check.sketch().summary().pivots, pivots);
    check.check(points(2, 2, 1));
  }
}

TEST(Pivot, EqualKeysGiveNoScaleAndSoNoBounds) {
  const PointMetric metric(great_circle);
  const PivotFamily family({.tolerance = 1e-5});
  SketchCheck check(metric, family, points(1, 64, 0, 48), points(2, 20, 1));
  EXPECT_FALSE(check.sketch().has_expensive_distances());
  check.check(points(3, 2, 1));
}

std::optional<AxiomViolation::Axiom> broken_axiom(Formula formula,
                                                  MetricProperties properties = {}) {
  const Keys rows = points(1, 64, 1);
  try {
    const SketchCheck check(PointMetric(formula), PivotFamily(properties), rows, {}, {},
                            rows.size());
  } catch (const AxiomViolation& violation) {
    const auto& [x, y, z] = violation.keys;
    EXPECT_EQ(violation.distances[0],
              formula(load<Point>((y.empty() ? x : y).data()), load<Point>(x.data())));
    return violation.axiom;
  }
  return std::nullopt;
}

TEST(Pivot, RoundingAmongKeysAtOneSpotIsNoSimilarity) {
  const auto parked = [](Point a, Point b) {
    return great_circle({48 + a.x / 1e6, 40 + a.y / 1e6}, {48 + b.x / 1e6, 40 + b.y / 1e6});
  };
  EXPECT_EQ(broken_axiom(parked, {.tolerance = 1e-5}), std::nullopt);
  // The keys differ in something that the distance ignores.
  EXPECT_EQ(broken_axiom([](Point, Point) { return 0.095; }), std::nullopt);
}

TEST(Pivot, RefusesWhatIsNoMetric) {
  using enum AxiomViolation::Axiom;
  EXPECT_EQ(broken_axiom(squared), kTriangle);
  EXPECT_EQ(broken_axiom(squared, {.relaxation = 1.5}), kTriangle);
  EXPECT_EQ(broken_axiom(squared, {.relaxation = 2}), std::nullopt);
  EXPECT_EQ(broken_axiom([](Point a, Point b) { return std::max(0.0, a.x - b.x); }), kSymmetry);
  EXPECT_EQ(broken_axiom([](Point a, Point b) { return 1 / (1 + euclid(a, b)); }), kIdentity);
}

}  // namespace
}  // namespace metricdb::testing
