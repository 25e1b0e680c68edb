// VACUUM drops pivots and centres whose rows are gone.
#include "support/toy_table.h"
#include "tree/page/centre.h"

namespace metricdb::testing {
namespace {

class DeletedKeys : public ::testing::Test {
 protected:
  void build(size_t count) {
    std::vector<ToyRow> rows;
    while (rows.size() < count) rows.push_back(data.row(random));
    table.build(rows);
  }

  // From now on the metric must not be given a key that is among the rows now and then goes.
  void erase_and_vacuum(double share, const std::function<void()>& meanwhile = {}) {
    std::set<ToyKey> gone;
    for (const auto& [id, row] : table.rows) gone.insert(row.key.value());
    table.erase(share, random);
    for (const auto& [id, row] : table.rows) gone.erase(row.key.value());
    const uint64_t calls = table.metric.calls;
    table.vacuum(meanwhile);
    if (!meanwhile) {
      EXPECT_EQ(table.metric.calls, calls) << "VACUUM must not call the distance";
    }
    deleted.merge(gone);
    table.metric.before_call = [&](Bytes a, Bytes b) {
      for (const Bytes key : {a, b}) calls_with_deleted += deleted.count({key.begin(), key.end()});
    };
  }

  // Verification measures to every pivot and centre.
  void check() {
    table.check_contents();
    for (int query = 0; query < 5; ++query) table.check_search(ToyQuery::random(data, random));
    EXPECT_EQ(calls_with_deleted, 0);
  }

  const Sketch& sketch() const {
    const Meta meta = table.index.meta();
    return table.index.sketch(meta, meta.model);
  }

  size_t entries_without_ball() const {
    size_t count = 0;
    for_each_node(table.index, table.index.meta().roots[kKeyTree], [&](const Node& node) {
      for (const Entry& entry : node.entries) count += entry.ball.centre ? 0 : 1;
    });
    return count;
  }

  ToyData data{.range = 20000, .tags = 1, .most_padding = 600, .has_null = false};
  ToyTable table{{.has_pivots = true}};
  Random random{1};
  std::set<ToyKey> deleted;
  size_t calls_with_deleted = 0;
};

TEST_F(DeletedKeys, AreNeverMeasuredAgain) {
  build(1500);
  for (size_t round = 0; round < effort(8); ++round) {
    erase_and_vacuum(0.1 + 0.5 * random.fraction());
    check();
    table.insert(1500 - table.rows.size(), data, random);
    check();
  }
}

TEST_F(DeletedKeys, AreDroppedFromBothModelsOfAMigration) {
  build(2500);
  erase_and_vacuum(0.6);
  table.insert(2, data, random);
  ASSERT_TRUE(table.index.meta().old_model);
  const Meta before = table.index.meta();
  erase_and_vacuum(0.6);
  EXPECT_NE(table.index.meta().model, before.model);
  EXPECT_NE(table.index.meta().old_model, before.old_model);
  check();
  table.insert(50, data, random);
  EXPECT_EQ(table.index.meta().migrating, 0);
  check();
}

TEST_F(DeletedKeys, AreDroppedWhileInsertsGoOn) {
  build(3000);
  int bursts = 60;
  erase_and_vacuum(0.3, [&] {
    if (bursts-- > 0) table.insert(20, data, random);
  });
  table.vacuum();
  check();
}

// The scan's sketch still has pivots for which the recoded rows have no distance.
TEST_F(DeletedKeys, DoNotMisleadAScanThatBeganEarlier) {
  build(2500);
  erase_and_vacuum(0.6);
  table.insert(1, data, random);
  ASSERT_NE(table.index.meta().migrating, 0);
  table.metric.before_call = {};
  table.erase(0.5, random);
  size_t dropped = 0;
  table.store.before_pin = [&, calls = table.metric.calls, is_done = false]() mutable {
    // The scan's first calls are to the pivots.
    if (table.metric.calls == calls || std::exchange(is_done, true)) return;
    table.vacuum();
    dropped = sketch().dropped_pivots().size();
    table.insert(10, data, random);
  };
  table.check_search(ToyQuery::nearest(data.key(random), 2000));
  EXPECT_GT(dropped, 0);
}

TEST_F(DeletedKeys, StayWhileAnotherRowHasThem) {
  build(1000);
  const ToyRows originals = table.rows;
  for (const auto& [id, row] : originals) table.insert(row);
  const PageRef model = table.index.meta().model;
  for (const auto& [id, row] : originals) {
    table.rows.erase(id);
    table.dead.insert(id);
  }
  table.vacuum();
  EXPECT_EQ(table.index.meta().model, model);
  EXPECT_FALSE(sketch().copied_keys().empty());
  check();
}

TEST_F(DeletedKeys, LeaveNoBoundThatAChangedFunctionWouldBreakUnnoticed) {
  struct Doubled final : Metric {
    struct DoubledProbe final : Probe {
      explicit DoubledProbe(Bytes query) : query(query) {}
      double distance(Bytes key, double /*limit*/) override { return 2 * toy_distance(query, key); }
      Bytes query;
    };
    Owned<Probe> probe(Bytes query, Host& host) const override {
      return make_owned<DoubledProbe>(host, query);
    }
  };
  build(2000);
  size_t rounds = 0;
  for (; !sketch().copied_keys().empty(); ++rounds) {
    EXPECT_TRUE(sketch().was_trained_with(table.metric, table.host));
    EXPECT_FALSE(sketch().was_trained_with(Doubled(), table.host));
    erase_and_vacuum(0.3);
  }
  EXPECT_GT(rounds, 1);
  EXPECT_EQ(entries_without_ball(), table.census().regions);
  check();
}

TEST_F(DeletedKeys, AreReplacedByLaterInserts) {
  data.most_padding = 0;
  build(9000);
  ASSERT_EQ(table.census().height, 2);
  // Too few deletions for VACUUM to rewrite a region: exactly the rows that have been copied.
  std::set<ToyKey> copied;
  for (const Bytes pivot : sketch().copied_keys()) copied.emplace(pivot.begin(), pivot.end());
  for_each_node(table.index, table.index.meta().roots[kKeyTree], [&](const Node& node) {
    for (const Entry& entry : node.entries) {
      const ByteVector key = read_centre(table.index, entry.ball.centre);
      copied.emplace(key.begin(), key.end());
    }
  });
  std::erase_if(table.rows, [&](const auto& row) {
    return copied.contains(row.second.key.value()) && table.dead.insert(row.first).second;
  });
  table.vacuum();
  EXPECT_TRUE(sketch().copied_keys().empty());
  EXPECT_GT(entries_without_ball(), table.census().regions);
  check();

  table.insert(2 * table.census().regions, data, random);
  EXPECT_FALSE(sketch().copied_keys().empty());
  EXPECT_EQ(entries_without_ball(), 0);
  EXPECT_LT(table.check_search(ToyQuery::nearest(data.key(random), 1)).distance_calls, 200);
  check();
}

}  // namespace
}  // namespace metricdb::testing
