// Overlaps the work on several regions, so that a walk computes while it waits for memory. It
// changes only the order of that work.
#pragma once

#include "tree/search/region_sifter.h"

namespace metricdb {

class Scheduler {
 public:
  Scheduler(const Index& index, const Query& query, Prefetcher& prefetcher, SearchStats& stats);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Forgets the regions that it has taken ahead. None may be unfinished.
  void clear() { upcoming_.clear(); }

  // The traversal's next region, unless the cutoff has come to rule it out. If `looks_ahead`, it
  // takes some more and prefetches their heads.
  std::optional<Subtree> next_region(Traversal& traversal, Cutoff cutoff, bool looks_ahead);
  bool has_upcoming() const { return !upcoming_.empty(); }
  uint64_t upcoming_rows() const;

  // Calls begin(sifter) with an idle sifter, and then advance(sifter) for the regions that were
  // begun earlier. Each runs a stage and returns whether the region has another.
  template <class Begin, class Advance>
  void run(Begin&& begin, Advance&& advance) {
    const size_t earlier = unfinished_;
    if (begin(idle_sifter())) ++unfinished_;
    advance_oldest(earlier, advance);
    while (unfinished_ == order_.size()) advance_oldest(unfinished_, advance);
  }

  template <class Advance>
  void finish(Advance&& advance) {
    while (has_unfinished()) advance_oldest(unfinished_, advance);
  }
  bool has_unfinished() const { return unfinished_ > 0; }
  // There always is one between calls.
  RegionSifter& idle_sifter() { return *order_[unfinished_]; }

 private:
  // Both were fitted to the benchmark's vector sets.
  static constexpr size_t kRegionsAtOnce = 3;
  static constexpr size_t kRegionsAhead = 16;

  template <class Advance>
  void advance_oldest(size_t count, Advance& advance) {
    for (size_t at = 0; count > 0; --count) {
      if (advance(*order_[at])) {
        ++at;
        continue;
      }
      --unfinished_;
      for (size_t later = at; later < unfinished_; ++later)
        std::swap(order_[later], order_[later + 1]);
    }
  }

  Prefetcher& prefetcher_;
  boost::container::static_vector<Subtree, kRegionsAhead> upcoming_;
  Prefetcher::Ticket next_head_ = 0;

  std::array<RegionSifter, kRegionsAtOnce> sifters_;
  std::array<RegionSifter*, kRegionsAtOnce> order_;  // the unfinished ones first, oldest first
  size_t unfinished_ = 0;
};

}  // namespace metricdb
