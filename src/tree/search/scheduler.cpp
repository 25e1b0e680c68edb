#include "tree/search/scheduler.h"

namespace metricdb {
namespace {

// More regions are taken only when so few are left, and then many, so that their waits overlap.
constexpr size_t kRefillAt = 2;

}  // namespace

Scheduler::Scheduler(const Index& index, const Query& query, Prefetcher& prefetcher,
                     SearchStats& stats)
    : prefetcher_(prefetcher),
      sifters_{RegionSifter(index, query, prefetcher, stats),
               RegionSifter(index, query, prefetcher, stats),
               RegionSifter(index, query, prefetcher, stats)},
      order_{sifters_.data(), &sifters_[1], &sifters_[2]} {}

std::optional<Subtree> Scheduler::next_region(Traversal& traversal, Cutoff cutoff,
                                              bool looks_ahead) {
  if (upcoming_.size() <= kRefillAt) {
    const size_t known = upcoming_.size();
    while (upcoming_.size() < (looks_ahead ? kRegionsAhead : 1)) {
      const std::optional<Subtree> region = traversal.next_region(cutoff);
      if (!region) break;
      upcoming_.push_back(*region);
    }
    for (size_t at = known; at < upcoming_.size(); ++at)
      prefetcher_.distant_head(upcoming_[at].page);
  }
  if (upcoming_.empty()) return std::nullopt;

  const Subtree region = upcoming_.front();
  upcoming_.erase(upcoming_.begin());
  const Prefetcher::Ticket own_head = next_head_;
  if (has_upcoming()) {
    const Subtree& next = upcoming_.front();
    next_head_ = prefetcher_.head(next.page, next.model->layout.head_bytes(next.rows));
  }
  if (traversal.rules_out(region, cutoff)) return std::nullopt;
  prefetcher_.catch_up(own_head, region.model->sieve_prefetches);
  return region;
}

uint64_t Scheduler::upcoming_rows() const {
  uint64_t rows = 0;
  for (const Subtree& region : upcoming_) rows += region.rows;
  return rows;
}

}  // namespace metricdb
