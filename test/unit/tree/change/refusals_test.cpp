// Writes that fail, as on a full disk, and other errors that stop a change part way.
#include "support/toy_table.h"
#include "tree/page/node.h"

namespace metricdb::testing {
namespace {

using Change = std::function<void(ToyTable&)>;

class Refusals : public ::testing::TestWithParam<ToyTraits> {
 protected:
  std::vector<ToyRow> rows(size_t count) {
    std::vector<ToyRow> rows;
    while (rows.size() < count) rows.push_back(data.row(random));
    return rows;
  }

  static bool is_refused(ToyTable& table, const Change& change) {
    try {
      change(table);
      return false;
    } catch (const WriteRefused&) {
      EXPECT_TRUE(table.store.is_idle());
      EXPECT_EQ(table.host.bytes_held, 0);
      return true;
    }
  }

  static bool has_inner_nodes(const ToyTable& table) {
    return read_node(table.index, table.index.meta().roots[kKeyTree], 0).height > 1;
  }

  // Verifying also shows that no page is lost.
  void check(ToyTable& table) {
    table.check_contents();
    table.check_search(ToyQuery::random(data, random));
  }

  // Refuses each write of the change in turn, on a copy of the table. Returns their number.
  size_t refuse_each_write(const Change& change) {
    for (size_t write = 1;; ++write) {
      SCOPED_TRACE(write);
      const std::unique_ptr<ToyTable> copy = ToyTable::after_crash(table);
      copy->store.writes_until_refusal = write;
      if (!is_refused(*copy, change)) return write - 1;
      check(*copy);
      change(*copy);
      copy->check_contents();
    }
  }

  size_t writes_of(const Change& change) {
    const std::unique_ptr<ToyTable> copy = ToyTable::after_crash(table);
    size_t writes = 0;
    copy->store.after_write = [&] { ++writes; };
    change(*copy);
    return writes;
  }

  ToyData data{.tags = 2, .most_padding = 9000};
  ToyTable table{GetParam()};
  Random random{1};
};

TEST_P(Refusals, OfEachWriteOfAnInsert) {
  // Inserts that make equally many writes mostly do the same, so the short run tries few of each.
  std::map<size_t, size_t> tried;
  size_t migration_steps = 0;
  // With pivots the third step follows a training on 1,000 rows, which is slow to repeat.
  const bool is_short = GetParam().has_pivots && effort(1) == 1;
  const size_t min_steps = is_short ? 2 : 3;
  const size_t min_rows = is_short ? 500 : 0;
  while (migration_steps < min_steps || table.rows.size() < min_rows ||
         table.index.meta().migrating != 0) {
    ASSERT_LT(table.rows.size(), 2000);
    const ToyRow row = data.row(random);
    const Change insert = [&](ToyTable& into) { into.insert(row); };
    const bool is_migrating = table.index.meta().migrating != 0;
    if (tried[writes_of(insert)]++ < effort(1) || is_migrating) refuse_each_write(insert);
    migration_steps += is_migrating ? 1 : 0;
    insert(table);
  }
  EXPECT_GT(table.census().regions, 2);
}

TEST_P(Refusals, OfEachWriteOfANodeSplit) {
  data.most_padding = 0;
  table.build(rows(GetParam().has_pivots ? 6000 : 1500));
  // A copy runs one insert ahead, and so finds the one that splits the root.
  const std::unique_ptr<ToyTable> ahead = ToyTable::after_crash(table);
  ToyRow row = data.row(random);
  for (ahead->insert(row); !has_inner_nodes(*ahead); ahead->insert(row = data.row(random)))
    table.insert(row);
  ASSERT_FALSE(has_inner_nodes(table));
  EXPECT_GT(refuse_each_write([&](ToyTable& into) { into.insert(row); }), 5);
}

TEST_P(Refusals, OfEachWriteOfAVacuum) {
  data.most_padding = 1000;
  table.build(rows(effort(1) > 1 ? 3000 : 400));
  for (const double share : {0.3, 0.7, 1.0}) {
    table.erase(share, random);
    EXPECT_GT(refuse_each_write([](ToyTable& copy) { copy.vacuum(); }), 3);
    table.vacuum();
  }
}

TEST_P(Refusals, OfEachWriteOfDroppingADeadTree) {
  data = {.most_padding = 1000, .has_null = false};
  table.build(rows(400));
  const Change drop = [](ToyTable& of) {
    Writer writer(of.store, of.host);
    drop_tree_if_dead(of.index, writer, of);
  };
  table.erase(0.99, random);
  ASSERT_FALSE(table.rows.empty());
  EXPECT_EQ(writes_of(drop), 0);
  table.erase(1, random);
  EXPECT_GT(refuse_each_write(drop), 1);
  drop(table);
  EXPECT_EQ(table.census().regions + table.census().model_pages, 0);
}

TEST_P(Refusals, OfEachWriteOfABuild) {
  data.most_padding = 1000;
  const std::vector<ToyRow> given = rows(effort(250));
  for (size_t write = 1;; ++write) {
    ToyTable fresh(GetParam());
    fresh.store.writes_until_refusal = write;
    if (!is_refused(fresh, [&](ToyTable& empty) { empty.build(given); })) {
      EXPECT_GT(write, 10);
      check(fresh);
      break;
    }
    fresh.rows.clear();
    check(fresh);
  }
}

TEST_P(Refusals, OfEachExtensionOfTheFileUseUpNoPage) {
  const Change insert = [&](ToyTable& into) { into.insert(data.row(random)); };
  size_t refusals = 0;
  for (table.store.max_pages = 1; table.store.max_pages < effort(100); ++table.store.max_pages) {
    for (size_t attempt = 0; attempt < 10; ++attempt) refusals += is_refused(table, insert) ? 1 : 0;
    ASSERT_LE(table.index.meta().page_count, table.store.max_pages);
    check(table);
  }
  EXPECT_GT(refusals, 100);
}

TEST_P(Refusals, ByTheDistanceFunctionUseUpNoPage) {
  struct Failure {};
  data = {.tags = 1, .has_null = false};
  table.build(rows(500));
  // An ordinary insert makes fewer calls than this, and a split more.
  constexpr uint64_t kCalls = 150;
  uint64_t last_call = 0;
  table.metric.before_call = [&](Bytes, Bytes) {
    if (table.metric.calls == last_call) throw Failure{};
  };
  const auto fails = [&](const ToyRow& row) {
    last_call = table.metric.calls + kCalls;
    try {
      table.insert(row);
      return false;
    } catch (const Failure&) {
      return true;
    }
  };
  ToyRow row;
  for (size_t count = 0; !fails(row = data.row(random)); ++count) ASSERT_LT(count, 1000);
  const size_t pages = table.store.pages.size();
  for (size_t attempt = 0; attempt < 50; ++attempt) ASSERT_TRUE(fails(row));
  EXPECT_EQ(table.store.pages.size(), pages);
  table.metric.before_call = {};
  check(table);
}

INSTANTIATE_TEST_SUITE_P(Sketches, Refusals,
                         ::testing::Values(ToyTraits{.has_balls = true},
                                           ToyTraits{.has_pivots = true}));

// The free queue then spans several list pages.
TEST(FreeQueue, SurvivesTheRefusalOfEachWrite) {
  constexpr size_t kBlocks = 5000;
  ToyTable table({});
  const auto cycle = [](ToyTable& of) {
    Writer writer(of.store, of.host);
    std::vector<BlockId> blocks(kBlocks);
    writer.allocate(blocks);
    for (const BlockId block : blocks) writer.retire(block);
    writer.commit();
  };
  for (int round = 0; round < 4; ++round) {
    for (size_t write = 1;; ++write) {
      table.store.writes_until_refusal = write;
      try {
        cycle(table);
        break;
      } catch (const WriteRefused&) {
        table.census();
      }
    }
    EXPECT_GE(table.census().free_pages, kBlocks);
  }
  EXPECT_LT(table.index.meta().page_count, kBlocks * 11 / 10);
}

}  // namespace
}  // namespace metricdb::testing
