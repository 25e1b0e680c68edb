// What a caller may add to a search: filters, a starting distance, a monitor and a limit on memory.
#include <gtest/gtest.h>

#include "support/toy_table.h"

namespace metricdb::testing {
namespace {

struct Predicate final : RowFilter {
  explicit Predicate(std::function<bool(RowId)> test) : test(std::move(test)) {}
  bool passes(RowId id) override {
    asked.push_back(id);
    return test(id);
  }
  std::function<bool(RowId)> test;
  std::vector<RowId> asked;
};

class Filtered : public ::testing::Test {
 protected:
  Filtered() {
    std::vector<ToyRow> rows;
    while (rows.size() < 4000) rows.push_back(data.row(random));
    table.build(rows);
    table.insert(100, data, random);
  }

  double distance_of(RowId id) const { return toy_distance(key, table.rows.at(id).key.value()); }

  // Compares the first `count` rows of a search for `key` with those of brute force.
  SearchStats check(Query query, size_t count, const std::function<bool(RowId)>& is_wanted) {
    std::vector<double> expected;
    for (const auto& [id, row] : table.rows) {
      if (is_wanted(id) && distance_of(id) <= query.radius.value_or(kInfinity))
        expected.push_back(distance_of(id));
    }
    std::ranges::sort(expected);
    expected.resize(std::min(expected.size(), count));

    query.key = key;
    query.wants_null_keys = false;
    SearchStats stats;
    Search search(table.index, query, stats);
    std::vector<double> found;
    std::set<RowId> returned;
    for (std::span<const RowId> ids; found.size() < count && !(ids = search.next()).empty();) {
      EXPECT_TRUE(!query.ordered || ids.size() <= query.max_batch_rows);
      for (const RowId id : ids) {
        EXPECT_TRUE(is_wanted(id) && returned.insert(id).second) << id;
        if (found.size() < count) found.push_back(distance_of(id));
      }
    }
    if (!query.ordered) std::ranges::sort(found);
    EXPECT_EQ(found, expected);
    return stats;
  }

  static auto one_in(uint64_t rows) {
    return [rows](RowId id) { return scramble(id) % rows == 0; };
  }

  ToyData data{.most_padding = 300, .has_null = false};
  ToyTable table{{}};
  Random random{1};
  ToyKey key = data.key(random);
};

TEST_F(Filtered, RandomCombinations) {
  for (size_t round = 0; round < effort(40); ++round) {
    key = data.key(random);
    Predicate filter(one_in(1 + random.below(30)));
    Predicate quick([&](RowId id) { return filter.test(id) || id % 97 == 0; });
    Predicate visible([](RowId id) { return id % 5 != 0; });
    RowSet members(table.host);
    for (const auto& [id, row] : table.rows) {
      if (id % 3 != 0) members.add(id);
    }
    const auto maybe = [&](auto* pointer) { return random.below(2) == 0 ? pointer : nullptr; };
    Query query{.ordered = random.below(4) != 0,
                .expected_rows = random.below(30),
                .max_batch_rows = 10 + random.below(100),
                .only_rows = maybe(&members),
                .row_filter = maybe(&filter),
                .before_measuring = maybe(&visible)};
    if (query.row_filter != nullptr) query.quick_filter = maybe(&quick);
    if (random.below(2) == 0) query.beyond = distance_of(table.rows.begin()->first);
    if (!query.ordered || random.below(2) == 0) query.radius = random.below(2 * data.range);
    check(query, query.ordered ? 1 + random.below(150) : SIZE_MAX, [&](RowId id) {
      return (query.only_rows == nullptr || id % 3 != 0) &&
             (query.row_filter == nullptr || filter.test(id)) &&
             (query.before_measuring == nullptr || visible.test(id)) &&
             distance_of(id) >= query.beyond.value_or(0);
    });
  }
}

TEST_F(Filtered, RejectedRowsCostFewCallsAndNoSecondWalk) {
  for (const uint64_t rows : {1, 10, 50}) {
    Predicate filter(one_in(rows));
    const SearchStats stats =
        check({.ordered = true, .expected_rows = 10, .row_filter = &filter}, 10, filter.test);
    EXPECT_EQ(stats.walks, 1);
    EXPECT_EQ(stats.row_filter_calls, filter.asked.size());
    EXPECT_LT(stats.row_filter_calls, 4 * 10 * rows);
    EXPECT_LT(stats.distance_calls, 4 * 10 * rows + 20);
  }
}

TEST_F(Filtered, ALaterPageCostsNoMoreThanAllRowsUpToIt) {
  std::vector<double> distances;
  for (const auto& [id, row] : table.rows) distances.push_back(distance_of(id));
  std::ranges::sort(distances);
  Predicate filter(one_in(1));
  const SearchStats all = check({.ordered = true, .expected_rows = 510}, 510, filter.test);
  const auto is_later = [&](RowId id) { return distance_of(id) >= distances[500]; };
  const SearchStats page =
      check({.beyond = distances[500], .ordered = true, .expected_rows = 10, .row_filter = &filter},
            10, is_later);
  EXPECT_TRUE(std::ranges::all_of(filter.asked, is_later));
  EXPECT_LE(page.distance_calls, all.distance_calls);
}

TEST_F(Filtered, RowsOutsideASetAreNotMeasured) {
  RowSet members(table.host);
  size_t count = 0;
  for (const auto& [id, row] : table.rows) {
    if (!one_in(200)(id)) continue;
    members.add(id);
    ++count;
  }
  const Query query{.ordered = true, .expected_rows = 10, .only_rows = &members};
  EXPECT_LE(check(query, 10, one_in(200)).distance_calls, count);
}

TEST_F(Filtered, RowsThatFailBeforeMeasuringAreNotMeasured) {
  Predicate visible(one_in(10));
  const SearchStats stats =
      check({.ordered = true, .expected_rows = 10, .before_measuring = &visible}, 10, visible.test);
  EXPECT_EQ(stats.distance_calls, std::ranges::count_if(visible.asked, visible.test));
}

TEST_F(Filtered, AMonitorSeesProgressAndMayAbandon) {
  struct Monitor final : SearchMonitor {
    void on_progress(double share_done) override {
      shares.push_back(share_done);
      if (shares.size() == patience) throw std::range_error("too long");
    }
    std::vector<double> shares;
    size_t patience = 0;
  } monitor;
  Predicate nothing([](RowId) { return false; });
  const Query query{
      .ordered = true, .expected_rows = 10, .row_filter = &nothing, .monitor = &monitor};
  const SearchStats stats = check(query, 10, nothing.test);
  EXPECT_EQ(stats.rows_missing, 10);
  ASSERT_EQ(monitor.shares.size(), stats.regions_visited);
  EXPECT_TRUE(std::ranges::is_sorted(monitor.shares));
  EXPECT_LT(monitor.shares.front(), 0.5);
  EXPECT_EQ(monitor.shares.back(), 1);

  monitor.shares.clear();
  monitor.patience = 2;
  EXPECT_THROW(check(query, 10, nothing.test), std::range_error);
}

TEST_F(Filtered, MemoryGrowsByNoMoreThanAnnounced) {
  for (const bool ordered : {true, false}) {
    const Query query{.key = key, .wants_null_keys = false, .ordered = ordered};
    SearchStats stats;
    Search search(table.index, query, stats);
    for (size_t rows = search.next().size(); rows < table.rows.size();) {
      const size_t announced = search.memory_bytes() + search.next_batch_bytes();
      rows += search.next().size();
      EXPECT_GE(search.memory_bytes(), rows * sizeof(RowId));
      EXPECT_LE(search.memory_bytes(), announced);
    }
  }
}

TEST(RowSet, HoldsWhatWasAdded) {
  TestHost host;
  Random random(2);
  RowSet set(host);
  std::set<RowId> expected;
  const auto some_id = [&] { return random.below(3000) << 16 | random.below(200); };
  for (int row = 0; row < 20000; ++row) set.add(*expected.insert(some_id()).first);
  set.add_range(60, 70);
  for (RowId id = 60; id < 130; ++id) expected.insert(id);
  for (const RowId id : expected) ASSERT_TRUE(set.contains(id));
  for (int row = 0; row < 20000; ++row) {
    const RowId id = some_id();
    ASSERT_EQ(set.contains(id), expected.contains(id));
  }
}

}  // namespace
}  // namespace metricdb::testing
