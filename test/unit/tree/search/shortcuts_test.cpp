// Inexact searches.
#include <gtest/gtest.h>

#include "support/toy_table.h"

namespace metricdb::testing {
namespace {

struct Members final : RowFilter {
  bool passes(RowId id) override { return wanted.contains(id); }
  std::set<RowId> wanted;
};

// As if VACUUM had just removed every unwanted row, and marked its page all-visible.
struct Everything final : RowFilter {
  bool passes(RowId /*id*/) override { return true; }
};

class Inexact : public ::testing::Test {
 protected:
  Inexact() {
    std::vector<ToyRow> rows;
    while (rows.size() < 3000) rows.push_back(data.row(random));
    table.build(rows);
  }

  // The first `count` wanted rows of a search that takes every shortcut.
  std::set<RowId> search(size_t count) {
    const ToyKey key = data.key(random);
    const Query query{.key = key,
                      .ordered = true,
                      .expected_rows = count,
                      .shortcuts = Shortcuts{.patience = 0.5, .shares = {0.1, 0.1, 0.1}},
                      .row_filter = &screen,
                      .quick_filter = &everything};
    Search search(table.index, query, stats);
    std::set<RowId> found;
    for (std::span<const RowId> ids; found.size() < count && !(ids = search.next()).empty();) {
      std::ranges::copy_if(ids, std::inserter(found, found.end()),
                           [&](RowId id) { return screen.passes(id); });
    }
    return found;
  }

  ToyData data{.has_null = false};
  ToyTable table{{}};
  Random random{1};
  Members screen;
  Everything everything;
  SearchStats stats;
};

TEST_F(Inexact, StopsOnceItIsOutOfPatience) {
  for (const auto& [id, row] : table.rows) screen.wanted.insert(id);
  EXPECT_EQ(search(10).size(), 10);
  EXPECT_EQ(stats.regions_visited, 1);
}

TEST_F(Inexact, FindsAllOfAFewWantedRowsThoughTheScreenErrs) {
  for (const auto& [id, row] : table.rows) {
    if (id % 30 == 0) screen.wanted.insert(id);
  }
  for (int trial = 0; trial < 5; ++trial) EXPECT_EQ(search(screen.wanted.size()), screen.wanted);
}

}  // namespace
}  // namespace metricdb::testing
