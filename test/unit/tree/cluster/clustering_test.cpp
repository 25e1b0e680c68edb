// Dividing points among regions and spools.
#include <numeric>

#include "support/sketch_check.h"
#include "tree/build/router.h"
#include "tree/cluster/k_means.h"
#include "tree/cluster/position.h"

namespace metricdb::testing {
namespace {

Position random_position(Random& random, size_t axes, uint64_t range = 256) {
  Position position{};
  for (size_t axis = 0; axis < axes; ++axis) position[axis] = random.below(range);
  return position;
}

std::vector<Point> random_points(size_t count, size_t axes, float most_weight, Random& random) {
  std::vector<Point> points;
  for (uint32_t item = 0; item < count; ++item) {
    const auto weight = static_cast<float>(most_weight * (1 + random.fraction()) / 2);
    points.push_back({random_position(random, axes), nullptr, weight, item});
  }
  return points;
}

double weight_of(std::span<const Point> part) {
  return std::transform_reduce(part.begin(), part.end(), 0.0, std::plus{},
                               [](const Point& point) { return point.weight; });
}

uint64_t scatter_of(std::span<const std::span<Point>> parts) {
  uint64_t scatter = 0;
  for (const std::span<Point> part : parts) {
    const Position mean = mean_position(part);
    for (const Point& point : part) scatter += position_gap(point.position, mean);
  }
  return scatter;
}

TEST(Codebook, FindsTheCheapestCentre) {
  TestHost host;
  Random random(1);
  Codebook codebook(host);
  for_each_target([&] {
    for (const size_t count : {1, 15, 16, 17, 33, 128}) {
      const size_t axes = 1 + random.below(sizeof(Position));
      std::vector<Position> centres;
      std::vector<uint32_t> prices;
      while (centres.size() < count) {
        centres.push_back(random_position(random, axes));
        prices.push_back(random.below(4) == 0 ? Codebook::kHighestPrice : random.below(9999));
      }
      codebook.assign(centres, prices);
      for (int trial = 0; trial < 20; ++trial) {
        const Position point = random_position(random, sizeof(Position));
        std::vector<uint32_t> costs = prices;
        for (size_t at = 0; at < count; ++at) costs[at] += position_gap(point, centres[at]);
        ASSERT_EQ(costs.at(codebook.nearest(point)), std::ranges::min(costs));
      }
    }
  });
}

TEST(KMeans, TightensPartsWithoutOverfillingThemOrLosingPoints) {
  TestHost host;
  Random random(2);
  std::vector<Point> points = random_points(3000, 2, 0.06, random);
  std::vector<std::span<Point>> parts;
  for (size_t at = 0; at < points.size(); at += 15) parts.emplace_back(&points[at], 15);
  const uint64_t before = scatter_of(parts);

  refine_by_k_means(parts, 0.9, host);
  EXPECT_LT(scatter_of(parts), before / 2);
  std::set<uint32_t> items;
  for (const std::span<Point> part : parts) {
    EXPECT_LE(weight_of(part), 0.9);
    for (const Point& point : part) EXPECT_TRUE(items.insert(point.item).second);
  }
  EXPECT_EQ(items.size(), points.size());
}

TEST(Partitioner, NoPartIsEmptyOrTooHeavy) {
  TestHost host;
  Random random(3);
  for (const uint64_t range : {1, 2, 256}) {
    std::vector<Point> points = random_points(2000, 0, 0.1, random);
    for (Point& point : points) point.position = random_position(random, 3, range);
    size_t count = 0;
    for (const auto part : Partitioner(SplitRule::kTwoMeans, 0, host).divide(points, 0.96)) {
      EXPECT_FALSE(part.empty());
      EXPECT_LE(weight_of(part), 1);
      count += part.size();
    }
    EXPECT_EQ(count, points.size());
  }
}

TEST(Router, SpreadsRowsEvenIfMostAreAlike) {
  TestHost host;
  Random random(4);
  for (const size_t alike : {0, 1900, 2000}) {
    std::vector<Point> points = random_points(2000, 8, 0, random);
    for (size_t at = 0; at < alike; ++at) points[at].position = {7, 7};
    Partitioner partitioner(SplitRule::kTwoMeans, 0, host);
    const Router router(partitioner, points, 16, host);
    std::vector<size_t> counts(router.spools());
    for (const Point& point : points) ++counts.at(router.route(point));
    EXPECT_LE(std::ranges::max(counts), points.size() / 4);
  }
}

}  // namespace
}  // namespace metricdb::testing
