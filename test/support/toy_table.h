// An index over the toy space beside a plain list of the same rows, which is the oracle.
#pragma once

#include <map>
#include <set>

#include "base/random.h"
#include "sketch/pivot/pivot.h"
#include "support/memory_store.h"
#include "support/test_host.h"
#include "support/toy_space.h"
#include "tree/change/dead_tree.h"
#include "tree/page/census.h"
#include "tree/search/search.h"

namespace metricdb::testing {

using ToyKey = std::vector<uint8_t>;

struct ToyRow {
  std::optional<ToyKey> key;
  Tag tag = 0;
};

using ToyRows = std::map<RowId, ToyRow>;

// What random rows are like.
struct ToyData {
  uint64_t low = 0;
  uint64_t range = 1000;
  uint64_t tags = 5;
  uint64_t most_padding = 0;  // of one key in four
  bool has_nan = false;
  bool has_null = true;

  ToyKey key(Random& random) const;
  ToyRow row(Random& random) const;
};

// A query and what it points to.
struct ToyQuery {
  ToyKey key;
  std::vector<Tag> tags;  // empty for no filter
  Query query;            // whose key and filters are set when it runs
  size_t limit = SIZE_MAX;

  static ToyQuery nearest(ToyKey key, size_t count);
  static ToyQuery random(const ToyData& data, Random& random);
};

// Longer under `make soak`.
size_t effort(size_t usual);

class ToyTable final : public TableRows {
 public:
  explicit ToyTable(ToyTraits traits);
  // The index as a crash of `other` would leave it now, with the same rows.
  static std::unique_ptr<ToyTable> after_crash(const ToyTable& other);

  void build(const std::vector<ToyRow>& rows, size_t memory_bytes = size_t{64} << 20);
  void insert(ToyRow row);
  void insert(size_t count, const ToyData& data, Random& random);
  // Deletes each row with this probability. The index learns of it at vacuum().
  void erase(double share, Random& random);
  // Calls `meanwhile` wherever VACUUM lets others write.
  void vacuum(const std::function<void()>& meanwhile = {});

  bool are_dead(std::span<const RowId> ids) override;
  void before_removal() override {}

  // Compares the search with brute force over the rows as they are at its start.
  SearchStats check_search(const ToyQuery& toy);
  // Verifies the index, and that it has each row, and of other ids only the dead.
  void check_contents();
  Census census() { return take_census(index, index.meta(), true); }

  ToyTraits traits;
  TestHost host;
  MemoryStore store;
  ToyMetric metric;
  ToyFamily family;
  PivotFamily pivot_family{{.whole = true, .may_change = true}};
  ToyRows rows;
  std::set<RowId> dead;  // with the row whose insert is under way

 private:
  struct Cache final : SketchCache {
    const Sketch* find(Key key) override;
    const Sketch& add(Key key, const SketchFamily& family, PageStore& store) override;
    Calibration& calibration(Key key) override { return calibrations[key]; }

    TestHost host;
    std::map<Key, Owned<Sketch>> sketches;
    std::map<Key, Calibration> calibrations;
  };

  RowId take_id();
  const SketchFamily& chosen_family() const {
    return traits.has_pivots ? static_cast<const SketchFamily&>(pivot_family) : family;
  }

  Cache cache_;
  RowId last_id_ = 0;

 public:
  Index index{store, host, metric, chosen_family(), cache_, {}, 1};
};

}  // namespace metricdb::testing
