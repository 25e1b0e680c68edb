// What the parts of one search share: the query's probe and sieves, and the rules that prune by
// filter value and by ball.
#pragma once

#include <boost/container/flat_map.hpp>

#include "tree/page/region.h"
#include "tree/search/batch.h"

namespace metricdb {

// The query as one model sees it.
struct View {
  PageRef model;
  RegionLayout layout;
  const Triangle* triangle = nullptr;
  Owned<Sieve> sieve;  // none if the search measures nothing
  bool paces = false;  // the searcher's prefetches
  Position position{};
  double limit = std::numeric_limits<double>::quiet_NaN();  // what the sieve was last told
};

enum class TagMatch { kNone, kSome, kAll };

class Searcher {
 public:
  // With `measures` false, the query's key is not used.
  Searcher(const Index& index, const Query& query, bool measures, SearchStats& stats);

  bool measures() const { return static_cast<bool>(probe_); }
  Probe& probe() { return counted_; }

  View& view(const Meta& meta, PageRef model);

  // What to prune by at a step of the sieve. Boxes go by step 0.
  double limit_at(size_t step) const {
    const double limit = batch.limit();
    return step < Shortcuts::kLevels && limit > 0 ? limit * shortcuts.shares[step] : limit;
  }

  TagMatch match(const Entry& entry) const;
  bool matches(const Row& row) const;
  // A yes is certain only if the query screens first.
  bool passes_screen(RowId id);

  // Measures to the ball's centre. Returns the distance, or nothing if that rules out the ball, in
  // which case the rule is credited with `rows`.
  std::optional<double> enter(const Ball& ball, const Triangle& triangle, uint64_t rows);

  const Index& index;
  const Query& query;
  SearchStats& stats;
  Batch batch;
  Shortcuts shortcuts;
  PrefetchQueue prefetches;
  uint64_t visits = 0;  // to regions

 private:
  struct CountedProbe final : Probe {
    explicit CountedProbe(Searcher& owner) : owner(owner) {}
    double distance(Bytes key, double limit) override;
    size_t batch_size() const override { return owner.probe_->batch_size(); }
    void distances(std::span<const Bytes> keys, double limit, double* results) override;
    Searcher& owner;
  };

  size_t unwanted_rows_ = 0;
  Owned<Probe> probe_;
  CountedProbe counted_;
  Vector<Owned<View>> views_;
  boost::container::flat_map<PageRef, double, std::less<>, Allocator<std::pair<PageRef, double>>>
      to_centres_;
};

}  // namespace metricdb
