// Filters on several tags of every kind, and which tags rows are grouped by.
#include <gtest/gtest.h>

#include "support/toy_table.h"
#include "tree/change/insert.h"
#include "tree/cluster/grouping.h"
#include "tree/inspect/verify.h"
#include "tree/page/tag_page.h"

namespace metricdb::testing {
namespace {

using enum TagKind;
using Tags = std::array<Tag, kMaxTags>;

constexpr ToyTraits kLargeRegions{.first_width = 4, .has_deep_levels = false};

// A condition, with the memory that its TagFilter points to.
struct Condition {
  size_t column;
  std::vector<TagRange> ranges;
  std::vector<Tag> label_sets;

  bool passes(const Tags& tags) const {
    const Tag tag = tags[column];
    return std::ranges::any_of(ranges, [&](TagRange r) { return r.low <= tag && tag <= r.high; }) ||
           std::ranges::any_of(label_sets, [&](Tag labels) { return (labels & ~tag) == 0; });
  }
};

class TaggedTable {
 public:
  explicit TaggedTable(const std::vector<TagKind>& kinds, ToyTraits traits = {}) : toy(traits) {
    index.tag_columns = kinds.size();
    std::ranges::copy(kinds, index.tag_kinds.begin());
    toy.store.pages.clear();
    toy.store.write(kMetaRef.block, empty_meta(1, kinds.size()).header, true);
  }

  void insert(const Tags& tags) {
    const ToyKey key = ToyData{}.key(random);
    const RowId id = ++last_id_;
    unsure_.insert(id);
    insert_row(index, {id, tags, key}, toy);
    unsure_.erase(id);
    rows[id] = tags;
  }

  // Requires that the search returns exactly the rows that pass. Returns how many pages it read.
  size_t check(const std::vector<Condition>& conditions) {
    std::vector<TagFilter> filters;
    for (const Condition& c : conditions) filters.push_back({c.column, c.ranges, c.label_sets});
    std::set<RowId> expected;
    for (const auto& row : rows) {
      const auto passes = [&](const Condition& c) { return c.passes(row.second); };
      if (std::ranges::all_of(conditions, passes)) expected.insert(row.first);
    }
    size_t pages = 0;
    toy.store.before_pin = [&] { ++pages; };
    const Query query{.filters = filters};
    SearchStats stats;
    Search search(index, query, stats);
    std::set<RowId> found;
    for (std::span<const RowId> ids; !(ids = search.next()).empty();)
      found.insert(ids.begin(), ids.end());
    toy.store.before_pin = {};
    for (const RowId id : unsure_) found.erase(id);
    EXPECT_EQ(found, expected);
    return pages;
  }

  ToyTable toy;
  Index& index = toy.index;
  Random random{1};
  std::map<RowId, Tags> rows;

 private:
  RowId last_id_ = 0;
  std::set<RowId> unsure_;  // their inserts were interrupted
};

// Columns of different shapes: few values, all 64 bits, the ends of the range, and sparse bits.
Tag draw_tag(size_t column, TagKind kind, Random& random) {
  if (kind == kLabels) return random.next() & random.next() & random.next();
  switch (column % 4) {
    case 0:
      return random.below(3);
    case 1:
      return random.next();
    case 2:
      return random.below(1000) - 500;
    default:
      return (Tag{1} << 63) + random.below(2) * random.below(Tag{1} << random.below(40)) - 9;
  }
}

Condition draw_condition(const std::vector<TagKind>& kinds, Random& random) {
  Condition condition{random.below(kinds.size())};
  const TagKind kind = kinds[condition.column];
  const size_t count = random.below(8) == 0 ? random.below(200) : 1;
  if (kind == kLabels) {
    while (condition.label_sets.size() < count)
      condition.label_sets.push_back(Tag{1} << random.below(64) | Tag{1} << random.below(64));
    return condition;
  }
  std::set<Tag> bounds;
  for (size_t at = 0; at < 2 * count; ++at) bounds.insert(draw_tag(condition.column, kind, random));
  for (auto bound = bounds.begin(); bound != bounds.end(); ++bound) {
    const Tag low = *bound;
    if (random.below(3) != 0 && std::next(bound) != bounds.end()) ++bound;
    condition.ranges.push_back({low, *bound});
  }
  return condition;
}

TEST(TagFilter, KeepsExactlyTheRowsThatPassWhileInsertsAreInterrupted) {
  std::vector<TagKind> crowded(kMaxTags, kRange);  // more slices than fit a page
  crowded[4] = crowded[6] = kLabels;
  for (const std::vector<TagKind>& kinds :
       {std::vector{kLabels}, std::vector{kGroup, kRange, kRange, kRange, kLabels}, crowded}) {
    for (const bool has_deep_levels : {false, true}) {
      TaggedTable table(kinds, has_deep_levels ? ToyTraits{} : kLargeRegions);
      Random& random = table.random;
      for (size_t round = 0; round < effort(25); ++round) {
        for (size_t count = random.below(200); count > 0; --count) {
          Tags tags{};
          for (size_t at = 0; at < kinds.size(); ++at) tags[at] = draw_tag(at, kinds[at], random);
          table.toy.store.writes_until_refusal = random.below(3) == 0 ? 1 + random.below(6) : 0;
          try {
            table.insert(tags);
          } catch (const WriteRefused&) {
            // A later row takes its slot, which the tag page may already describe.
          }
        }
        table.toy.store.writes_until_refusal = 0;
        for (int query = 0; query < 6; ++query) {
          std::vector conditions{draw_condition(kinds, random)};
          while (random.below(2) == 0) conditions.push_back(draw_condition(kinds, random));
          table.check(conditions);
        }
      }
      verify(table.index);
    }
  }
}

TEST(TagFilter, RowsAreRuledOutWithoutTheirRecords) {
  TaggedTable table({kRange, kLabels}, kLargeRegions);
  for (Tag row = 0; row < 5000; ++row) table.insert({2 * (row * 37 % 1000), Tag{1} << row % 50});
  const Census census = table.toy.census();
  ASSERT_GT(census.row_pages, 2 * census.regions);
  // A head, a tag page and the last row page for each region, besides the nodes and the metapage.
  const size_t enough = 3 * census.regions + census.node_pages + 4;
  EXPECT_LE(table.check({{0, {{1001, 1001}}}}), enough);
  EXPECT_LE(table.check({{1, {}, {0b11}}}), enough);
}

TEST(TagFilter, ADamagedTagPageIsFoundAndCrashesNoSearch) {
  TaggedTable table({kRange});
  for (Tag row = 0; row < 200; ++row) table.insert({row});
  const auto root = read_node(table.index, table.index.meta().roots[kKeyTree], 0);
  const PageRef ref = read_page<RegionInfo>(table.toy.store, root.entries[0].child).tag_page;
  const auto sound = read_page<TagPage>(table.toy.store, ref);
  const std::vector<std::function<void(TagPage&)>> faults{
      [](TagPage& page) { page.data[page.slice_start(0)] ^= 1; },
      [](TagPage& page) { page.data[0] |= 0x80; },
      [](TagPage& page) { page.slots = UINT16_MAX; },
      [](TagPage& page) { page.words = 17; },
      [](TagPage& page) { page.columns = 0; },
      [](TagPage& page) { page.slices = UINT16_MAX; },
  };
  for (const auto& fault : faults) {
    TagPage page = sound;
    fault(page);
    Writer(table.toy.store, table.toy.host).update(ref.block, page);
    EXPECT_THROW(verify(table.index), Error);
    const TagRange range{7, 70};
    const TagFilter filter{0, {&range, 1}};
    const Query query{.filters = {&filter, 1}};
    SearchStats stats;
    try {
      Search(table.index, query, stats).next();
    } catch (const Error&) {
      // Any answer or this will do.
    }
  }
}

TEST(Grouping, InsertsStopGroupingByASerialNumberButNotByManyTenants) {
  for (const Tag values : {Tag{5000}, UINT64_MAX}) {
    TaggedTable table({kGroup}, kLargeRegions);
    for (Tag row = 0; row < 40000; ++row) table.insert({row % values});
    EXPECT_EQ(grouping_columns(table.index, table.index.meta())[0], values == 5000);
  }
}

}  // namespace
}  // namespace metricdb::testing
