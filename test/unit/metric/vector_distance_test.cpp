#include "metric/vector_distance.h"

#include <bit>

#include "support/sketch_check.h"
#include "support/vector_keys.h"

namespace metricdb::testing {
namespace {

using enum VectorDistance;

constexpr std::array kDistances = {
    kEuclidean, kCosine, kNegativeInnerProduct, kManhattan, kChebyshev, kIntersection, kWeighted};

double measure(VectorDistance distance, const Floats& a, const Floats& b, const Floats& weights) {
  return vector_distance(distance, key_of(a), key_of(b), key_of(weights));
}

double by_definition(VectorDistance distance, const Floats& a, const Floats& b,
                     const Floats& weights) {
  long double squares = 0, weighted = 0, gaps = 0, widest = 0, shared = 0;
  long double product = 0, a_squares = 0, b_squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const long double x = a[i];
    const long double y = b[i];
    squares += (x - y) * (x - y);
    weighted += weights[i] * (x - y) * (x - y);
    gaps += std::abs(x - y);
    widest = std::max(widest, std::abs(x - y));
    shared += std::min(x, y);
    product += x * y;
    a_squares += x * x;
    b_squares += y * y;
  }
  const std::array results = {std::sqrt(squares),
                              1 - product / std::sqrt(a_squares * b_squares),
                              -product,
                              gaps,
                              widest,
                              1 - shared,
                              std::sqrt(weighted)};
  return static_cast<double>(results.at(static_cast<size_t>(distance)));
}

TEST(VectorDistance, MatchesItsDefinitionAtEveryLength) {
  for_each_target([] {
    for (size_t dimensions = 1; dimensions <= 50; ++dimensions) {
      VectorSource source(dimensions, dimensions);
      const Floats a = source.noise();
      const Floats b = source.noise();
      const Floats weights = source.histogram();
      for (const VectorDistance distance : kDistances) {
        EXPECT_NEAR(measure(distance, a, b, weights), by_definition(distance, a, b, weights),
                    1e-12);
      }
    }
  });
}

TEST(VectorDistance, HasTheSameBitsOnEveryTargetAndInEitherOrder) {
  for (size_t dimensions = 1; dimensions < 400; dimensions += 7) {
    VectorSource source(dimensions, dimensions);
    const Floats a = dimensions % 2 == 0 ? source.wild() : source.noise();
    const Floats b = dimensions % 3 == 0 ? source.wild() : source.noise();
    const Floats weights = source.weights(true);
    for (const VectorDistance distance : kDistances) {
      const auto expected = std::bit_cast<uint64_t>(measure(distance, a, b, weights));
      for_each_target(
          [&] { EXPECT_EQ(std::bit_cast<uint64_t>(measure(distance, b, a, weights)), expected); });
    }
  }
}

TEST(VectorDistance, ExtremeVectorsAreAtZeroFromThemselves) {
  for (const float size : {FLT_TRUE_MIN, 0.1F, FLT_MAX}) {
    const Floats vector(16000, size);
    const Floats opposite(16000, -size);
    for (const VectorDistance distance : {kEuclidean, kCosine, kManhattan, kChebyshev, kWeighted}) {
      EXPECT_EQ(measure(distance, vector, vector, vector), 0);
      EXPECT_TRUE(std::isnormal(measure(distance, vector, opposite, vector)));
    }
  }
}

TEST(VectorDistance, CosineOfAZeroVectorIsNaN) {
  EXPECT_TRUE(std::isnan(measure(kCosine, {0, 0}, {1, 2}, {})));
}

TEST(VectorDistance, FindsAnyElementThatIsNotFinite) {
  for_each_target([] {
    EXPECT_TRUE(all_finite(key_of(Floats(37, -FLT_MAX))));
    for (size_t at = 0; at < 37; ++at) {
      for (const float bad : {NAN, INFINITY, -INFINITY}) {
        Floats vector(37, 1);
        vector[at] = bad;
        EXPECT_FALSE(all_finite(key_of(vector)));
      }
    }
  });
}

}  // namespace
}  // namespace metricdb::testing
