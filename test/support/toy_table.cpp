#include "support/toy_table.h"

#include <cstdlib>

#include "tree/build/build.h"
#include "tree/change/insert.h"
#include "tree/change/vacuum.h"
#include "tree/inspect/verify.h"

namespace metricdb::testing {
namespace {

NewRow new_row(RowId id, const ToyRow& row) {
  return {id, {row.tag}, row.key ? std::optional<Bytes>(*row.key) : std::nullopt};
}

struct MemoryFile final : TempFile {
  void write(uint64_t offset, Bytes bytes) override {
    EXPECT_EQ(offset, contents.size());
    contents.insert(contents.end(), bytes.begin(), bytes.end());
  }
  void read(uint64_t offset, std::span<uint8_t> to) override {
    std::copy_n(contents.data() + offset, to.size(), to.data());
  }
  std::vector<uint8_t> contents;
};

struct TestTeam final : SerialTeam {
  using SerialTeam::SerialTeam;
  Owned<TempFile> create_file() override { return make_owned<MemoryFile>(host_); }
  void advance(BuildPhase phase, uint64_t rows, uint64_t /*total*/) override {
    if (phase == BuildPhase::kLoading) loaded_rows += rows;
  }
  uint64_t loaded_rows = 0;
};

// A row's place in the query's order, or nothing if the query leaves it out.
std::optional<double> rank_of(const ToyQuery& toy, const ToyRow& row) {
  const Query& query = toy.query;
  const double beyond = query.nan_and_null_first ? -1e9 : 1e9;
  if (!toy.tags.empty() && !std::ranges::binary_search(toy.tags, row.tag)) return std::nullopt;
  if (!row.key) return query.wants_null_keys ? std::optional(2 * beyond) : std::nullopt;
  const double distance = toy_distance(toy.key, *row.key);
  if (query.radius && (std::isnan(distance) ? !query.nan_in_range : distance > *query.radius)) {
    return std::nullopt;
  }
  return std::isnan(distance) ? beyond : distance;
}

}  // namespace

ToyKey ToyData::key(Random& random) const {
  ToyPoint point;
  for (uint16_t& value : point) value = low + random.below(range);
  if (has_nan && random.below(50) == 0) point[0] = kToyNan;
  ToyKey key(sizeof point + (random.below(4) == 0 ? random.below(most_padding + 1) : 0),
             random.below(256));
  store(key.data(), point);
  return key;
}

ToyRow ToyData::row(Random& random) const {
  ToyRow row{.tag = random.below(tags)};
  if (!has_null || random.below(40) != 0) row.key = key(random);
  return row;
}

ToyQuery ToyQuery::nearest(ToyKey key, size_t count) {
  return {
      .key = std::move(key), .query = {.ordered = true, .expected_rows = count}, .limit = count};
}

ToyQuery ToyQuery::random(const ToyData& data, Random& random) {
  ToyQuery toy{data.key(random)};
  Query& query = toy.query;
  query.ordered = random.below(3) != 0;
  if (!query.ordered || random.below(3) == 0) query.radius = random.below(data.range);
  query.wants_null_keys = !query.radius;
  query.nan_in_range = random.below(4) == 0;
  query.nan_and_null_first = query.ordered && random.below(4) == 0;
  query.expected_rows = random.below(20);
  if (query.ordered && random.below(8) != 0) toy.limit = 1 + random.below(100);
  for (Tag tag = random.below(3 * data.tags); tag < data.tags; tag += 1 + random.below(data.tags)) {
    toy.tags.push_back(tag);
  }
  return toy;
}

size_t effort(size_t usual) { return std::getenv("METRICDB_SOAK") != nullptr ? 10 * usual : usual; }

const Sketch* ToyTable::Cache::find(Key key) {
  const auto found = sketches.find(key);
  return found != sketches.end() ? found->second.get() : nullptr;
}

const Sketch& ToyTable::Cache::add(Key key, const SketchFamily& family, PageStore& store) {
  Owned<Sketch> sketch = family.open(read_value(store, key.model, host), host);
  return *sketches.emplace(key, std::move(sketch)).first->second;
}

ToyTable::ToyTable(ToyTraits traits) : traits(traits), family(traits) {
  store.write(kMetaRef.block, empty_meta(1, 1).header, true);
}

std::unique_ptr<ToyTable> ToyTable::after_crash(const ToyTable& other) {
  auto table = std::make_unique<ToyTable>(other.traits);
  table->store.pages = other.store.pages;
  table->rows = other.rows;
  table->dead = other.dead;
  table->last_id_ = other.last_id_;
  return table;
}

// Ids use all 48 bits.
RowId ToyTable::take_id() { return last_id_ += 0x10000001; }

void ToyTable::build(const std::vector<ToyRow>& given, size_t memory_bytes) {
  TestTeam team(host);
  Builder builder(index, team, memory_bytes);
  for (const ToyRow& row : given) {
    const RowId id = take_id();
    builder.add(new_row(id, rows[id] = row));
  }
  builder.finish();
  EXPECT_EQ(team.loaded_rows, given.size());
}

bool ToyTable::are_dead(std::span<const RowId> ids) {
  return std::ranges::all_of(ids, [&](RowId id) { return dead.contains(id); });
}

void ToyTable::insert(ToyRow row) {
  const RowId id = take_id();
  dead.insert(id);
  insert_row(index, new_row(id, row), *this);
  dead.erase(id);
  rows[id] = std::move(row);
}

void ToyTable::insert(size_t count, const ToyData& data, Random& random) {
  while (count-- > 0) insert(data.row(random));
}

void ToyTable::erase(double share, Random& random) {
  std::erase_if(rows, [&](const auto& row) {
    return random.fraction() < share && dead.insert(row.first).second;
  });
}

void ToyTable::vacuum(const std::function<void()>& meanwhile) {
  struct Hooks final : VacuumHooks {
    Hooks(std::set<RowId> dead, const std::function<void()>& meanwhile)
        : dead(std::move(dead)), meanwhile(meanwhile) {}
    bool is_dead(RowId id) override { return dead.contains(id); }
    void pause() override {
      if (meanwhile) meanwhile();
    }
    std::set<RowId> dead;
    const std::function<void()>& meanwhile;
  } hooks(dead, meanwhile);
  remove_dead_rows(index, hooks);
  for (const RowId id : hooks.dead) dead.erase(id);
  compact(index, hooks);
}

SearchStats ToyTable::check_search(const ToyQuery& toy) {
  std::map<RowId, std::optional<double>> visible;
  std::vector<double> expected;
  for (const auto& [id, row] : rows) {
    const std::optional<double> rank = rank_of(toy, row);
    visible.emplace_hint(visible.end(), id, rank);
    if (rank) expected.push_back(*rank);
  }
  std::ranges::sort(expected);
  expected.resize(std::min(expected.size(), toy.limit));

  std::vector<TagRange> ranges;
  for (const Tag tag : toy.tags) ranges.push_back({tag, tag});
  const TagFilter filter{.column = 0, .ranges = ranges};
  Query query = toy.query;
  query.key = toy.key;
  if (!toy.tags.empty()) query.filters = {&filter, 1};
  SearchStats stats;
  Search search(index, query, stats);
  std::vector<double> found;
  std::set<RowId> returned;
  for (std::span<const RowId> ids; found.size() < toy.limit && !(ids = search.next()).empty();) {
    for (const RowId id : ids) {
      EXPECT_TRUE(returned.insert(id).second) << "row " << id << " came twice";
      const auto row = visible.find(id);
      if (row != visible.end() && found.size() < toy.limit)
        found.push_back(row->second.value_or(-1));
    }
  }
  if (!query.ordered) std::ranges::sort(found);
  EXPECT_EQ(found, expected);
  return stats;
}

void ToyTable::check_contents() {
  size_t live = 0;
  for (const RowDigest& digest : verify(index)) {
    if (dead.contains(digest.id)) continue;
    const auto row = rows.find(digest.id);
    ASSERT_NE(row, rows.end()) << "row " << digest.id << " should be gone";
    ASSERT_EQ(digest.hash, RowDigest::of(new_row(digest.id, row->second), index).hash);
    ++live;
  }
  EXPECT_EQ(live, rows.size());
}

}  // namespace metricdb::testing
