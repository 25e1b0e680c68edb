// Searches against brute force, after builds, inserts and vacuums, and while they go on.
#include "support/toy_table.h"

namespace metricdb::testing {
namespace {

class EverySketch : public ::testing::TestWithParam<ToyTraits> {
 protected:
  // Balls need the triangle inequality, which NaN breaks.
  ToyData data{.most_padding = 600, .has_nan = !GetParam().has_balls};
  ToyTable table{GetParam()};
  Random random{1};

  std::vector<ToyRow> rows(size_t count) {
    std::vector<ToyRow> rows;
    while (rows.size() < count) rows.push_back(data.row(random));
    return rows;
  }

  void check(size_t searches) {
    table.check_contents();
    while (searches-- > 0) table.check_search(ToyQuery::random(data, random));
  }
};

INSTANTIATE_TEST_SUITE_P(Tree, EverySketch,
                         ::testing::Values(ToyTraits{}, ToyTraits{.has_balls = true},
                                           ToyTraits{.first_width = 9,
                                                     .has_deep_levels = false,
                                                     .rule = SplitRule::kOneAxis}));

TEST_P(EverySketch, EmptyAndTinyIndexes) {
  table.build({});
  for (int row = 0; row < 4; ++row) {
    check(5);
    table.insert(1, data, random);
  }
}

TEST_P(EverySketch, BuildsExactly) {
  table.build(rows(4000));
  check(effort(12));
}

TEST_P(EverySketch, RandomOperations) {
  for (size_t round = 0; round < effort(8); ++round) {
    data.low = random.below(3) * 3000;
    table.insert(random.below(600), data, random);
    table.erase(random.fraction() * random.fraction(), random);
    if (random.below(2) == 0) table.vacuum();
    check(4);
  }
}

TEST_P(EverySketch, IdenticalKeys) {
  data = {.range = 1, .tags = 1};
  table.build(rows(1500));
  table.insert(500, data, random);
  check(5);
}

TEST_P(EverySketch, ScansSurviveRestructuringBetweenAnyTwoReads) {
  table.build(rows(1200));
  uint64_t restarts = 0;
  // Whether a change forces a restart is up to chance, so the rounds go on until one has.
  for (size_t round = 0; round < effort(6) || (restarts == 0 && round < 100); ++round) {
    int changes = 5;
    table.store.before_pin = [&] {
      if (random.below(4) != 0 || changes-- <= 0) return;
      table.insert(table.rows.size() < 1500 ? 150 : 20, data, random);
      // Rows that the scan can see must stay, so only those inserted just now are deleted.
      for (int row = 0; row < 20 && table.rows.size() > 1500; ++row) {
        table.dead.insert(table.rows.extract(std::prev(table.rows.end())).key());
      }
      if (changes == 0) table.vacuum();
    };
    restarts += table.check_search(ToyQuery::random(data, random)).restarts;
    table.store.before_pin = {};
  }
  EXPECT_GT(restarts, 0);
  check(0);
}

TEST(Search, PrunesByBoxAndByLevel) {
  ToyTable table({});
  Random random(2);
  const ToyData data{.tags = 1};
  table.insert(3000, data, random);
  const SearchStats stats = table.check_search(ToyQuery::nearest(data.key(random), 5));
  EXPECT_GT(stats.pruned_by_box, 1000);
  EXPECT_EQ(stats.levels, 3);
  for (size_t level = 0; level < 3; ++level) EXPECT_GT(stats.pruned_by_level[level], 0);
  EXPECT_LT(stats.distance_calls, 60);
}

// With two coordinates alike and no boxes or deep codes, each of the M-tree's rules has work to do.
TEST(Search, PrunesByEveryRuleOfTheBall) {
  ToyTable table({.has_deep_levels = false, .has_balls = true, .has_boxes = false});
  Random random(3);
  const auto flat_key = [&] {
    ToyKey key = ToyData{}.key(random);
    const ToyPoint point = toy_point(key);
    store(key.data(), ToyPoint{point[0], point[1], static_cast<uint16_t>(point[0] * 9),
                               static_cast<uint16_t>(point[1] * 9)});
    return key;
  };
  std::vector<ToyRow> rows(6000);
  for (ToyRow& row : rows) row.key = flat_key();
  table.build(rows);
  EXPECT_LT(table.metric.calls, 3 * rows.size());
  SearchStats sum;
  for (int round = 0; round < 60; ++round) {
    const SearchStats stats = table.check_search(ToyQuery::nearest(flat_key(), 10));
    sum.pruned_by_covering_radius += stats.pruned_by_covering_radius;
    sum.pruned_by_parent_distance += stats.pruned_by_parent_distance;
    sum.pruned_by_hyperplane += stats.pruned_by_hyperplane;
  }
  EXPECT_GT(sum.pruned_by_covering_radius, 0);
  EXPECT_GT(sum.pruned_by_parent_distance, 0);
  EXPECT_GT(sum.pruned_by_hyperplane, 0);
}

TEST(Search, LaterBatchesStopAtTheUsefulRows) {
  ToyTable table({});
  Random random(5);
  const ToyData data{.has_null = false};
  table.insert(1000, data, random);
  const ToyKey key = data.key(random);
  const Query query{.key = key, .ordered = true, .expected_rows = 10};
  SearchStats stats;
  Search search(table.index, query, stats);
  EXPECT_EQ(search.next(5).size(), 10);
  EXPECT_EQ(search.next(500).size(), 60);
  EXPECT_EQ(search.next(100).size(), 100);
}

TEST(Search, ASmallFilterValueReadsOnlyItsOwnRegions) {
  ToyTable table({});
  Random random(4);
  const ToyData data{.tags = 100, .has_null = false};
  table.insert(3000, data, random);
  ToyQuery toy = ToyQuery::nearest(data.key(random), 10);
  toy.tags = {42};
  EXPECT_EQ(table.check_search(toy).regions_visited, 1);
}

}  // namespace
}  // namespace metricdb::testing
