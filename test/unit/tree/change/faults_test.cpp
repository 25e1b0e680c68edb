// Crashes, cancellation and damaged pages.
#include "support/toy_table.h"
#include "tree/change/insert.h"
#include "tree/inspect/verify.h"
#include "tree/page/region.h"

namespace metricdb::testing {
namespace {

class Faults : public ::testing::Test {
 protected:
  ToyData data{.tags = 2, .most_padding = 9000};
  ToyTable table{{.has_balls = true}};
  Random random{1};
};

TEST_F(Faults, ACrashAfterAnyWriteLosesNothing) {
  size_t writes = 0;
  table.store.after_write = [&] {
    const std::unique_ptr<ToyTable> crashed = ToyTable::after_crash(table);
    crashed->check_contents();
    if (++writes % 16 != 0) return;
    crashed->insert(2, data, random);
    crashed->vacuum();
    crashed->check_contents();
    crashed->check_search(ToyQuery::random(data, random));
  };
  for (size_t round = 0; round < effort(1); ++round) {
    table.insert(200, data, random);
    for (const double share : {0.7, 1.0}) {
      table.erase(share, random);
      table.vacuum();
    }
  }
  EXPECT_GT(writes, 500);
}

TEST_F(Faults, ACrashWhileNodesSplitLosesNothing) {
  data.most_padding = 0;
  const size_t full = NodePage::capacity(1);
  while (!table.index.meta().roots[kKeyTree] ||
         read_node(table.index, table.index.meta().roots[kKeyTree], 0).entries.size() < full) {
    table.insert(1, data, random);
  }
  // Finds the insert that makes the tree grow, and then repeats it.
  for (std::unique_ptr<ToyTable> before;;) {
    const ToyRow row = data.row(random);
    before = ToyTable::after_crash(table);
    table.insert(row);
    if (table.census().height == 1) continue;
    before->store.after_write = [&] { ToyTable::after_crash(*before)->check_contents(); };
    before->insert(row);
    EXPECT_EQ(before->census().height, 2);
    break;
  }
}

// The insert that fills a group of the tail copies its codes to the code pages.
TEST_F(Faults, ACrashWhileATailIsCopiedToColumnsLosesNothing) {
  data = {.tags = 1, .has_null = false};
  const auto copied_slots = [](const ToyTable& of) {
    size_t slots = 0;
    for_each_region(of.index, of.index.meta().roots[kKeyTree], [&](const Entry& entry) {
      const auto region = read_page<RegionInfo>(of.index.store, entry.child);
      slots += region.column_slots() - region.sealed_slots;
    });
    return slots;
  };
  std::unique_ptr<ToyTable> before;
  ToyRow row;
  for (size_t rows = 0; copied_slots(table) == 0; ++rows) {
    ASSERT_LT(rows, 1000);
    before = ToyTable::after_crash(table);
    table.insert(row = data.row(random));
  }
  before->store.after_write = [&] {
    // Another row takes the slot of one whose insert did not finish.
    const std::unique_ptr<ToyTable> crashed = ToyTable::after_crash(*before);
    crashed->check_contents();
    ToyRow other = row;
    ++other.key.value().at(5);
    crashed->insert(other);
    crashed->check_contents();
    crashed->check_search(ToyQuery::nearest(other.key.value(), 20));
  };
  before->insert(row);
  EXPECT_EQ(copied_slots(*before), kGroupRows);
}

TEST_F(Faults, CancellingAnywhereLeaksNothing) {
  size_t cancels = 0;
  for (size_t round = 0; round < effort(150); ++round) {
    table.host.checks_until_cancel = 1 + random.below(uint64_t{1} << random.below(10));
    try {
      table.insert(10, data, random);
      table.check_search(ToyQuery::random(data, random));
      if (round % 10 == 9) table.erase(0.3, random);
      if (round % 3 == 0) table.vacuum();
    } catch (const Cancelled&) {
      ++cancels;
    }
    ASSERT_TRUE(table.store.is_idle());
    ASSERT_EQ(table.host.bytes_held, 0);
  }
  table.host.checks_until_cancel = 0;
  EXPECT_GT(cancels, 50);
  table.check_contents();
}

// Runs everything on a damaged index. Returns whether verification noticed.
bool use_damaged(ToyTable& table, const ToyData& data, Random& random) {
  const auto fails = [](const std::function<void()>& action) {
    try {
      action();
      return false;
    } catch (const Error&) {
      return true;
    }
  };
  const bool is_noticed = fails([&] { verify(table.index); });
  fails([&] {
    const ToyKey key = data.key(random);
    const Query query{.key = key, .ordered = true, .expected_rows = 100};
    SearchStats stats;
    for (Search search(table.index, query, stats); !search.next().empty();) {
    }
  });
  fails([&] { table.insert(20, data, random); });
  table.erase(0.5, random);
  fails([&] { table.vacuum(); });
  EXPECT_TRUE(table.store.is_idle());
  return is_noticed;
}

TEST_F(Faults, DamageGivesErrorsOrAnswers) {
  data.most_padding = 400;
  table.insert(250, data, random);
  size_t noticed = 0;
  for (size_t round = 0; round < effort(200); ++round) {
    const std::unique_ptr<ToyTable> damaged = ToyTable::after_crash(table);
    for (int hit = 0; hit < 4; ++hit) {
      auto& slot = damaged->store.pages[random.below(damaged->store.pages.size())];
      auto page = std::make_shared<MemoryStore::Page>(*slot);
      // Most of what is interpreted lies near one end of a page or the other.
      const size_t at = random.below(uint64_t{16} << random.below(9));
      page->rest[random.below(4) == 0 ? page->rest.size() - 1 - at : at] = random.below(256);
      slot = page;
    }
    noticed += use_damaged(*damaged, data, random) ? 1 : 0;
  }
  EXPECT_GT(noticed, 50);
}

TEST_F(Faults, VerificationNoticesEachBrokenBound) {
  data = {.tags = 1, .has_null = false};
  std::vector<ToyRow> rows(4000);
  for (ToyRow& row : rows) row = data.row(random);
  table.build(rows);
  const std::map<std::string, std::function<void(Entry&)>> faults{
      {"covering radius", [](Entry& entry) { entry.ball.radius /= 2; }},
      {"hyperplane", [](Entry& entry) { entry.ball.lead = -1e6; }},
      {"distance to its parent", [](Entry& entry) { entry.ball.to_parent.low += 1; }},
      {"box", [](Entry& entry) { ++entry.box[0]; }},
      {"filter value", [](Entry& entry) { entry.tags[0].low = 1; }},
      {"not the page expected", [](Entry& entry) { ++entry.child.stamp; }},
  };
  for (const auto& [name, fault] : faults) {
    const std::unique_ptr<ToyTable> damaged = ToyTable::after_crash(table);
    {
      Writer writer(damaged->store, damaged->host);
      Path path = descend(damaged->index, writer.meta(), kKeyTree, [](const Node&) { return 0; });
      for (Entry& entry : path.last().node.entries) fault(entry);
      update_node(damaged->index, writer, path.last().node);
    }
    try {
      verify(damaged->index);
      ADD_FAILURE() << name;
    } catch (const Error& error) {
      EXPECT_NE(error.detail.find(name), std::string::npos) << error.detail;
    }
  }
}

}  // namespace
}  // namespace metricdb::testing
