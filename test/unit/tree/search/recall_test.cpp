// Approximate searches: they save work, keep their recall, and are never short of rows.
#include <gtest/gtest.h>

#include "support/toy_table.h"

namespace metricdb::testing {
namespace {

using RowTest = std::function<bool(RowId)>;

struct Predicate final : RowFilter {
  explicit Predicate(RowTest test) : test(std::move(test)) {}
  bool passes(RowId id) override { return test(id); }
  RowTest test;
};

constexpr double kRecall = 0.8;
constexpr size_t kRows = 10;

// The index is shared, since its calibration takes most of the time.
class Approximate : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    table = std::make_unique<ToyTable>(ToyTraits{});
    table->build(rows(6000));
  }
  static void TearDownTestSuite() { table.reset(); }

  static std::vector<ToyRow> rows(size_t count) {
    Random random(1);
    std::vector<ToyRow> rows;
    while (rows.size() < count) rows.push_back(kData.row(random));
    return rows;
  }

  Query query_for(const ToyKey& key, size_t count = kRows) {
    return {.key = key,
            .wants_null_keys = false,
            .ordered = true,
            .expected_rows = count,
            .recall = {.wanted = kRecall, .visible = &everything}};
  }

  static std::vector<RowId> first_batch(const Query& query, SearchStats& stats,
                                        const ToyTable& in = *table) {
    Search search(in.index, query, stats);
    const std::span<const RowId> ids = search.next();
    return {ids.begin(), ids.end()};
  }

  static double distance_of(const ToyKey& key, RowId id) {
    return toy_distance(key, table->rows.at(id).key.value());
  }

  // By brute force.
  static double distance_at_rank(const ToyKey& key, size_t rank, const RowTest& is_wanted) {
    std::vector<double> distances;
    for (const auto& [id, row] : table->rows) {
      if (is_wanted(id)) distances.push_back(toy_distance(key, row.key.value()));
    }
    std::ranges::nth_element(distances, distances.begin() + static_cast<ptrdiff_t>(rank) - 1);
    return distances[rank - 1];
  }

  // filter_for(key) gives each search's condition, which is a RowFilter or else a RowSet.
  void check_recall(const std::function<RowTest(const ToyKey&)>& filter_for, bool as_set) {
    const size_t searches = effort(40);
    size_t hits = 0;
    SearchStats approximate;
    SearchStats exact;
    for (size_t round = 0; round < searches; ++round) {
      const ToyKey key = kData.key(random);
      Predicate filter(filter_for(key));
      RowSet set(table->host);
      for (const auto& [id, row] : table->rows) {
        if (as_set && filter.test(id)) set.add(id);
      }
      Query query = query_for(key);
      query.only_rows = as_set ? &set : nullptr;
      query.row_filter = as_set ? nullptr : &filter;
      const std::vector<RowId> found = first_batch(query, approximate);
      ASSERT_EQ(found.size(), kRows);
      ASSERT_TRUE(std::ranges::all_of(found, filter.test));
      const double last = distance_at_rank(key, kRows, filter.test);
      hits += std::ranges::count_if(found, [&](RowId id) { return distance_of(key, id) <= last; });
      query.recall = {};
      first_batch(query, exact);
    }
    EXPECT_GE(hits, kRecall * static_cast<double>(kRows * searches));
    EXPECT_LT(hits, kRows * searches);
    EXPECT_TRUE(approximate.approximate);
    EXPECT_FALSE(exact.approximate);
  }

  static constexpr ToyData kData{.has_null = false};
  static inline std::unique_ptr<ToyTable> table;
  Random random{2};
  Predicate everything{[](RowId) { return true; }};
};

TEST_F(Approximate, KeepsItsRecallAndTakesShortcuts) {
  check_recall([&](const ToyKey&) { return everything.test; }, false);
}

TEST_F(Approximate, DoesSoBesideAFilter) {
  for (const bool as_set : {false, true})
    check_recall([](const ToyKey&) { return [](RowId id) { return scramble(id) % 8 == 0; }; },
                 as_set);
}

TEST_F(Approximate, DoesSoBesideAFilterThatRejectsTheNearestRows) {
  const auto not_near = [&](const ToyKey& key) {
    return [key, edge = distance_at_rank(key, 150, everything.test)](RowId id) {
      return distance_of(key, id) > edge;
    };
  };
  for (const bool as_set : {false, true}) check_recall(not_near, as_set);
}

TEST_F(Approximate, IsExactWhereTheCalibrationDoesNotReach) {
  const ToyKey key = kData.key(random);
  const ToyKey far_away = ToyData{.low = 20000}.key(random);
  Predicate rare([](RowId id) { return scramble(id) % 300 == 0; });
  Query filtered = query_for(key);
  filtered.row_filter = &rare;
  Query later_page = query_for(key);
  later_page.beyond = 1;
  for (const Query& query : {query_for(far_away), query_for(key, 1001), filtered, later_page}) {
    SearchStats stats;
    EXPECT_EQ(first_batch(query, stats).size(), query.expected_rows);
    EXPECT_FALSE(stats.approximate);
  }
}

TEST_F(Approximate, FindsAllOfTheFewRowsWithinARadius) {
  for (int round = 0; round < 20; ++round) {
    const ToyKey key = kData.key(random);
    Query query = query_for(key);
    query.radius = distance_at_rank(key, kRows, everything.test);
    SearchStats stats;
    EXPECT_EQ(first_batch(query, stats).size(), kRows);
  }
}

// As if VACUUM had just removed every unwanted row, and marked its page all-visible.
TEST_F(Approximate, FindsAllOfAFewRowsThoughTheQuickFilterErrs) {
  Predicate filter([](RowId id) { return id % 60 == 0; });
  const ToyKey key = kData.key(random);
  Query query =
      query_for(key, std::ranges::count_if(table->rows, filter.test, &ToyRows::value_type::first));
  query.row_filter = &filter;
  query.quick_filter = &everything;
  SearchStats stats;
  const std::vector<RowId> found = first_batch(query, stats);
  EXPECT_EQ(found.size(), query.expected_rows);
  EXPECT_TRUE(std::ranges::all_of(found, filter.test));
}

TEST_F(Approximate, CalibratesOnlyOnVisibleRows) {
  ToyTable fresh({});
  fresh.build(rows(2000));
  const ToyKey key = kData.key(random);
  Predicate nothing([](RowId) { return false; });
  for (RowFilter* visible : std::array<RowFilter*, 2>{&nothing, nullptr}) {
    Query query = query_for(key);
    query.recall.visible = visible;
    query.recall.may_write = true;
    SearchStats stats;
    fresh.metric.calls = 0;
    first_batch(query, stats, fresh);
    EXPECT_FALSE(stats.approximate);
    EXPECT_EQ(fresh.metric.calls, stats.distance_calls);
    EXPECT_EQ(fresh.index.meta().calibration.trials, 0);
  }
}

}  // namespace
}  // namespace metricdb::testing
