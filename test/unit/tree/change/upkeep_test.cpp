// Growth, retraining, vacuum and the build's memory.
#include "support/toy_table.h"

namespace metricdb::testing {
namespace {

class Upkeep : public ::testing::Test {
 protected:
  std::vector<ToyRow> rows(size_t count) {
    std::vector<ToyRow> rows;
    while (rows.size() < count) rows.push_back(data.row(random));
    return rows;
  }

  ToyData data;
  ToyTable table{{}};
  Random random{1};
};

TEST_F(Upkeep, GrowsInHeightAndShrinksToNothing) {
  ToyTable table({.has_balls = true});
  table.insert(4200, data, random);
  EXPECT_EQ(table.census().height, 2);
  table.check_contents();

  table.erase(0.97, random);
  const uint64_t calls = table.metric.calls;
  table.vacuum();
  EXPECT_EQ(table.metric.calls, calls) << "VACUUM must not call the distance";
  EXPECT_LT(table.census().regions, 12);
  table.check_contents();

  table.erase(1, random);
  table.vacuum();
  const Census census = table.census();
  EXPECT_EQ(census.regions + census.node_pages + census.model_pages, 0);
  table.insert(100, data, random);
  table.check_contents();
}

TEST_F(Upkeep, RetrainsWhenTheDataDrifts) {
  table.build(rows(1000));
  const PageRef first = table.index.meta().model;
  table.insert(100, data, random);
  EXPECT_EQ(table.index.meta().model, first);

  data.low = 30000;
  bool was_migrating = false;
  for (int row = 0; row < 600; ++row) {
    table.insert(1, data, random);
    if (table.index.meta().migrating == 0 || row % 4 != 0) continue;
    was_migrating = true;
    table.check_search(ToyQuery::random({.range = 31000}, random));
  }
  EXPECT_TRUE(was_migrating);
  EXPECT_EQ(table.index.meta().migrating, 0);
  EXPECT_NE(table.index.meta().model, first);
  table.check_contents();
}

TEST_F(Upkeep, TheFileStopsGrowingUnderChurn) {
  data.most_padding = 4000;
  table.build(rows(600));
  size_t settled = 0;
  for (int round = 0; round < 14; ++round) {
    table.erase(0.3, random);
    table.vacuum();
    table.insert(600 - table.rows.size(), data, random);
    if (round == 5) settled = table.store.pages.size();
  }
  EXPECT_LE(table.store.pages.size(), settled * 11 / 10);
  table.check_contents();
}

TEST_F(Upkeep, VacuumFindsDeadRowsThatInsertsMove) {
  table.build(rows(2000));
  table.erase(0.1, random);
  int bursts = 25;
  table.vacuum([&] {
    if (bursts-- > 0) table.insert(40, data, random);
  });
  table.check_contents();
}

TEST_F(Upkeep, InsertsIntoAFullRegionWhoseRowsVacuumHasJustRemoved) {
  for (size_t row = 0; row < kMaxSlots; ++row) table.insert({});
  table.erase(1, random);
  // The first pause comes between the removal and the compaction.
  bool is_inserted = false;
  table.vacuum([&] {
    if (!std::exchange(is_inserted, true)) table.insert({});
  });
  EXPECT_EQ(table.census().rows, 1);
  table.check_contents();
}

TEST_F(Upkeep, InsertsGoOnWhileEveryMigrationStepTimesOut) {
  data = {.tags = 1, .has_null = false};
  table.build(rows(3000));
  data.low = 30000;
  while (table.index.meta().migrating == 0) table.insert(1, data, random);
  size_t timeouts = 0;
  table.store.after_write = [&, seen = uint8_t{0}]() mutable {
    const uint8_t attempts = table.index.meta().failed_migrations;
    if (attempts > std::exchange(seen, attempts)) table.host.checks_until_cancel = 1;
  };
  for (int row = 0; row < 200; ++row) {
    try {
      table.insert(1, data, random);
    } catch (const Cancelled&) {
      ++timeouts;
    }
  }
  EXPECT_GT(timeouts, 2);
  EXPECT_LT(timeouts, 15);
  table.check_contents();
}

TEST_F(Upkeep, HugeKeys) {
  data.most_padding = kMaxKeyBytes - sizeof(ToyPoint);
  table.build(rows(60), 0);
  table.insert(40, data, random);
  table.check_contents();
  table.check_search(ToyQuery::nearest(data.key(random), 1000));
  EXPECT_THROW(table.insert({ToyKey(kMaxKeyBytes + 1)}), Error);
}

TEST_F(Upkeep, ABuildSpillsAndKeepsWithinItsMemory) {
  constexpr size_t kMemory = size_t{4} << 20;
  data.most_padding = 8000;
  table.build(rows(12000), kMemory);
  EXPECT_LT(table.host.peak_bytes, kMemory);
  EXPECT_EQ(table.host.bytes_held, 0);
  table.check_contents();
  table.check_search(ToyQuery::nearest(data.key(random), 50));
}

}  // namespace
}  // namespace metricdb::testing
