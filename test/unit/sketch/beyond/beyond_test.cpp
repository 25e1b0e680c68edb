#include "sketch/beyond/beyond.h"

#include <cstdlib>
#include <functional>

#include "metric/vector_metric.h"
#include "support/sketch_check.h"
#include "support/vector_keys.h"

namespace metricdb::testing {
namespace {

using beyond::Arithmetic;
using beyond::Element;
using beyond::Family;
using beyond::Space;
using enum VectorDistance;

using Draw = std::function<Floats()>;

Keys draw_keys(size_t count, const Draw& draw) {
  Keys keys;
  while (keys.size() < count) keys.push_back(key_of(draw()));
  return keys;
}

Keys joined(Keys keys, const Keys& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

Key weighted(const Key& point, const Floats& weights) {
  Key query(VectorQuery::weighted_bytes(point.size()));
  VectorQuery::write_weighted(point, key_of(weights), query.data());
  return query;
}

// Distances accumulated in floats, which round, overflow and underflow as pgvector's do.
class SingleMetric final : public Metric {
 public:
  explicit SingleMetric(Space space) : space_(space) {}

  Owned<Probe> probe(Bytes query, Host& host) const override {
    return make_owned<SingleProbe>(host, space_, query);
  }

 private:
  struct SingleProbe final : Probe {
    SingleProbe(Space space, Bytes query) : space(space), query(query) {}

    float element(Bytes key, size_t i) const {
      if (space.element == Element::kFloat) return load<float>(&key[4 * i]);
      const auto half = load<uint16_t>(&key[2 * i]);
      const int exponent = half >> 10 & 31;
      const float size =
          std::ldexp((half & 1023) + (exponent > 0 ? 1024.0F : 0.0F), std::max(exponent, 1) - 25);
      return half >> 15 != 0 ? -size : size;
    }

    double distance(Bytes key, double /*limit*/) override {
      float squares = 0, gaps = 0, product = 0, key_squares = 0, query_squares = 0;
      for (size_t i = 0; i < key.size() / space.element_bytes(); ++i) {
        const float x = element(key, i);
        const float q = element(query, i);
        squares += (x - q) * (x - q);
        gaps += std::abs(x - q);
        product += x * q;
        key_squares += x * x;
        query_squares += q * q;
      }
      if (space.distance == kEuclidean) return std::sqrt(double{squares});
      if (space.distance == kManhattan) return gaps;
      if (space.distance == kNegativeInnerProduct) return -product;
      return 1 - std::clamp(product / std::sqrt(double{key_squares} * query_squares), -1.0, 1.0);
    }

    Space space;
    Bytes query;
  };

  Space space_;
};

class EveryDistance : public ::testing::TestWithParam<Space> {
 protected:
  const Metric& metric() const {
    if (GetParam().arithmetic == Arithmetic::kSingle) return single_;
    return double_;
  }

  // Trains on what `draw` gives, then codes and queries such vectors and wild ones.
  void check(VectorSource& source, size_t training_rows, const Draw& draw, uint32_t splits = 0) {
    const Draw wild = [&] { return source.wild(); };
    const Keys training = draw_keys(training_rows, draw);
    const Keys rows = joined(joined({training[0]}, draw_keys(30, draw)), draw_keys(20, wild));
    Keys queries =
        joined({rows[0], rows[1], rows[40]}, joined(draw_keys(1, draw), draw_keys(3, wild)));
    for (size_t i = 1; GetParam().distance == kWeighted && i < queries.size(); ++i) {
      queries[i] = weighted(queries[i], source.weights(i % 2 == 0));
    }
    SketchCheck(metric(), family_, training, rows, {.splits = splits}).check(queries);
  }

  const Family family_{GetParam()};
  const VectorMetric double_{GetParam().distance};
  const SingleMetric single_{GetParam()};
};

TEST_P(EveryDistance, BoundsHoldAtEveryWidth) {
  for (const size_t dimensions : {1, 2, 9, 27, 70}) {
    SCOPED_TRACE(dimensions);
    VectorSource source(dimensions, dimensions);
    check(source, 280, [&] { return source.correlated(); });
  }
}

TEST_P(EveryDistance, BoundsHoldForEverySplit) {
  for (const uint32_t splits : {1, 2, 4, 8}) {
    SCOPED_TRACE(splits);
    VectorSource source(splits == 1 ? 210 : 110 / splits, splits);
    check(
        source, splits == 1 ? 40 : 280, [&] { return source.correlated(); }, splits);
  }
}

TEST_P(EveryDistance, BoundsHoldAtEveryMagnitude) {
  for (const size_t dimensions : {3, 26}) {
    VectorSource source(dimensions, 7);
    for (const double scale : {1e-44, 1e-22, 1e18, 1e37}) {
      SCOPED_TRACE(scale);
      check(source, 280, [&] { return source.correlated(scale); });
    }
    check(source, 280, [&] { return source.correlated(1, 1e6); });
    check(source, 280, [&] { return source.wild(); });
  }
}

TEST_P(EveryDistance, BoundsHoldAfterPoorTraining) {
  VectorSource source(25, 11);
  const Floats only = source.noise();
  check(source, 1, [&] { return source.noise(); });
  check(source, 280, [&] { return Floats(only); });
  check(source, 280, [&] { return source.noise(0); });
  check(source, 280, [&] { return source.lattice(); });
  check(source, 280, [&] { return source.histogram(); });
}

TEST_P(EveryDistance, BoundsHoldInRandomSettings) {
  const int rounds = std::getenv("METRICDB_SOAK") != nullptr ? 400 : 2;
  Random random(static_cast<uint64_t>(GetParam().distance));
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    VectorSource source(1 + random.below(round % 2 == 0 ? 12 : 90), random.next());
    const double scale = std::exp2(random.below(2) == 0 ? 0 : random.fraction() * 270 - 148);
    const double shift = random.below(2) == 0 ? 0 : scale * std::exp2(random.below(24));
    const std::array<Draw, 5> draws = {
        [&] { return source.noise(scale, shift); }, [&] { return source.correlated(scale, shift); },
        [&] { return source.correlated(scale * std::exp(random.fraction() * 12), shift); },
        [&] { return source.correlated(scale * 1e-4, random.below(3) * scale); },
        [&] { return source.lattice(); }};
    const std::array<uint32_t, 6> splits = {0, 0, 1, 2, 4, 8};
    const size_t rows = random.below(3) == 0 ? 1 + random.below(9) : 280;
    const Draw& draw = draws[random.below(draws.size())];
    check(source, rows, draw, splits[random.below(splits.size())]);
  }
}

TEST_P(EveryDistance, RulesOutNearlyEveryRow) {
  VectorSource source(60, 13);
  const Draw draw = [&] { return source.correlated(); };
  Keys training = draw_keys(400, draw);
  training[5] = key_of(source.noise(1e30));  // must not spoil the model
  SketchCheck check(metric(), family_, training, draw_keys(500, draw));
  EXPECT_LT(check.surviving_share(draw_keys(5, draw), 5), 0.03);
  EXPECT_LT(check.misfits(), 5);
}

TEST_P(EveryDistance, SurvivesDamage) {
  if (GetParam().arithmetic == Arithmetic::kSingle) return;
  VectorSource source(30, 17);
  const Keys keys = draw_keys(280, [&] { return source.correlated(); });
  SketchCheck(metric(), family_, keys, {keys.begin(), keys.begin() + 20})
      .check_damage(keys[0], 300);
}

constexpr Space single(VectorDistance distance, Element element = Element::kFloat) {
  return {distance, element, Arithmetic::kSingle};
}

INSTANTIATE_TEST_SUITE_P(Beyond, EveryDistance,
                         ::testing::Values(Space{kEuclidean}, Space{kCosine},
                                           Space{kNegativeInnerProduct}, Space{kManhattan},
                                           Space{kChebyshev}, Space{kIntersection},
                                           Space{kWeighted}, single(kEuclidean), single(kCosine),
                                           single(kNegativeInnerProduct), single(kManhattan)));

TEST(Beyond, BoundsHoldForHalves) {
  Random random(19);
  Keys keys(300, Key(2 * 21));
  for (Key& key : keys) {
    const uint64_t exponents = 1 + random.below(31);
    for (size_t i = 0; i < key.size(); i += 2) {
      store<uint16_t>(&key[i], (random.next() & 0x83ff) | random.below(exponents) << 10);
    }
  }
  for (const VectorDistance distance : {kEuclidean, kCosine, kNegativeInnerProduct, kManhattan}) {
    const Space space = single(distance, Element::kHalf);
    SketchCheck(SingleMetric(space), Family(space), keys, {keys.begin(), keys.begin() + 60})
        .check({keys[0], keys[1], keys[200], Key(2 * 21)});
  }
}

TEST(Beyond, BoundsHoldWhenNotEveryDimensionIsCoded) {
  VectorSource source(2101, 23);
  const Keys keys = draw_keys(20, [&] { return source.correlated(); });
  for (const VectorDistance distance : {kEuclidean, kManhattan, kIntersection, kWeighted}) {
    const VectorMetric metric(distance);
    const Family family({distance});
    SketchCheck check(metric, family, {keys.begin(), keys.begin() + 10}, keys);
    EXPECT_LT(check.sketch().summary().coded_dimensions, 2101);
    check.check({keys[19]});
  }
}

class Euclidean : public ::testing::Test {
 protected:
  VectorSource source_{48, 29};
  const Draw usual_ = [this] { return source_.correlated(); };
  const VectorMetric metric_{kEuclidean};
  const Family family_{{kEuclidean}};
};

TEST_F(Euclidean, RotatesOnlyWhenThatPays) {
  const size_t axis_bytes = 48 * 48 * sizeof(int16_t);
  const Keys correlated = draw_keys(400, usual_);
  const Keys noise = draw_keys(2000, [&] { return source_.noise(); });
  EXPECT_GT(SketchCheck(metric_, family_, correlated, {noise[0]}).model_bytes(), axis_bytes);
  EXPECT_LT(SketchCheck(metric_, family_, noise, {noise[0]}).model_bytes(), axis_bytes);
}

TEST_F(Euclidean, OutliersAreMisfitsAndStillRuledOut) {
  const Keys outliers = draw_keys(100, [&] { return source_.correlated(1e25); });
  const Keys training = draw_keys(400, usual_);
  SketchCheck check(metric_, family_, training, joined(training, outliers));
  EXPECT_EQ(check.misfits(), outliers.size());
  EXPECT_LT(check.surviving_share(draw_keys(5, usual_), 3), 0.03);
}

// Moving a row onto the ball pulls its lesser coordinates inside the ranges. As a query it keeps
// them, so its distance from the ranges alone does not explain its gaps to its own code.
TEST_F(Euclidean, RowsBeyondTheBallFindThemselves) {
  const auto with_last = [&](float last, double scale) {
    Floats values = source_.correlated(scale);
    values.back() = last;
    return values;
  };
  const Keys training = draw_keys(400, [&] { return with_last(0, 1); });
  float last = 300;
  const Keys rows = draw_keys(16, [&] { return with_last(last *= 1.1F, 3); });
  SketchCheck(metric_, family_, training, rows).check(rows);
}

TEST_F(Euclidean, DistantQueriesStillRuleOutRows) {
  SketchCheck check(metric_, family_, draw_keys(400, usual_), draw_keys(400, usual_));
  EXPECT_LT(check.surviving_share(draw_keys(5, [&] { return source_.correlated(20); }), 3), 0.05);
}

TEST_F(Euclidean, TightClustersGetFinerCells) {
  const std::array centres = {source_.noise(), source_.noise(), source_.noise()};
  size_t drawn = 0;
  const Draw clustered = [&] {
    Floats values = source_.correlated(1e-3);
    const Floats& centre = centres[drawn++ % centres.size()];
    for (size_t i = 0; i < values.size(); ++i) values[i] += centre[i];
    return values;
  };
  SketchCheck check(metric_, family_, draw_keys(400, clustered), draw_keys(400, clustered));
  EXPECT_EQ(check.sketch().summary().splits, 16);
  EXPECT_LT(check.surviving_share(draw_keys(5, clustered), 3), 0.1);
  check.check(draw_keys(2, clustered));
  const Keys spread = draw_keys(400, usual_);
  EXPECT_EQ(SketchCheck(metric_, family_, spread, spread).sketch().summary().splits, 8);
}

TEST_F(Euclidean, FewerSplitsMakeShorterCodesThatPruneLess) {
  const Keys training = draw_keys(400, usual_);
  const Keys queries = draw_keys(5, usual_);
  size_t bytes = 0;
  double share = 1.1;
  for (const uint32_t splits : {1, 2, 4, 8}) {
    SketchCheck check(metric_, family_, training, training, {.splits = splits});
    EXPECT_EQ(check.sketch().summary().splits, splits);
    const size_t size = check.sketch().code_bytes();
    EXPECT_GT(size, std::exchange(bytes, size));
    const double left = check.surviving_share(queries, 5);
    EXPECT_LT(left, std::exchange(share, left));
  }
}

TEST_F(Euclidean, TrainsWithoutTheCovarianceInLittleMemory) {
  const Keys keys = draw_keys(300, usual_);
  const std::vector<Bytes> sample(keys.begin(), keys.end());
  TestHost host;
  const auto sketch = family_.open(family_.train({sample, 300, 1024, {}}, metric_, host), host);
  EXPECT_EQ(sketch->summary().coded_dimensions, 32);  // so it found axes worth having
}

TEST_F(Euclidean, TrainingOnWideRowsKeepsToItsMemory) {
  constexpr size_t kMemory = 1 << 20;
  VectorSource source(1000, 37);
  const Keys keys = draw_keys(300, [&] { return source.correlated(); });
  const std::vector<Bytes> sample(keys.begin(), keys.end());
  TestHost host;
  const auto sketch = family_.open(family_.train({sample, 300, kMemory, {}}, metric_, host), host);
  EXPECT_EQ(sketch->summary().coded_dimensions, 64);
  EXPECT_LE(host.peak_bytes, kMemory);
}

TEST_F(Euclidean, CancelledTrainingFreesItsMemory) {
  const Keys keys = draw_keys(300, usual_);
  const std::vector<Bytes> sample(keys.begin(), keys.end());
  TestHost host;
  host.checks_until_cancel = UINT64_MAX;
  family_.train({sample, 300, 1 << 20, {}}, metric_, host);
  const uint64_t all_checks = UINT64_MAX - host.checks_until_cancel;
  for (uint64_t checks_left = 1; checks_left < all_checks; checks_left *= 2) {
    host.checks_until_cancel = all_checks - checks_left;
    EXPECT_THROW(family_.train({sample, 300, 1 << 20, {}}, metric_, host), Cancelled);
    EXPECT_EQ(host.bytes_held, 0);
  }
}

TEST(Beyond, SubspaceQueryReadsOnlyItsLevelsTheMostTellingFirst) {
  // Dimension i varies less than dimension i - 1, so coordinates are in the dimensions' order.
  VectorSource source(200, 31);
  const Keys keys = draw_keys(300, [&] {
    Floats values = source.noise();
    for (size_t i = 0; i < values.size(); ++i) values[i] *= std::pow(0.95F, static_cast<float>(i));
    return values;
  });
  const VectorMetric metric(kWeighted);
  const Family family({kWeighted});
  const SketchCheck check(metric, family, keys, keys);
  Floats weights(200);
  weights[18] = 1;
  weights[199] = 1e12F;
  const Key query = weighted(keys[0], weights);
  TestHost host;
  const auto probe = metric.probe(query, host);
  const auto sieve = check.sketch().sieve(query, *probe, host);
  const std::vector<size_t> order(sieve->levels().begin(), sieve->levels().end());
  ASSERT_EQ(order, (std::vector<size_t>{0, check.sketch().levels().size() - 1, 1}));

  const Key group(group_bytes(check.sketch().levels()[1]));
  GroupMask alive = 1;
  GroupState state{};
  sieve->set_limit(kInfinity);
  EXPECT_EQ(sieve->sift(1, group.data(), 1, &alive, &state), 2 * 4 * kGroupRows);
}

}  // namespace
}  // namespace metricdb::testing
