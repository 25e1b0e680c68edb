#include "tree/search/shortlist.h"

#include <numeric>

#include "metric/axioms.h"

namespace metricdb {
namespace {

// After so many regions the limit hardly falls within one.
constexpr uint64_t kEarlyVisits = 8;
// Long keys are prefetched this far ahead of those being measured.
constexpr size_t kKeysAhead = 2;
// Long keys that are measured together are in memory together.
constexpr size_t kMaxBatchBytes = size_t{64} << 10;

}  // namespace

Shortlist::Shortlist(Searcher& searcher)
    : searcher_(searcher),
      rows_(searcher.index.host),
      candidates_(searcher.index.host),
      short_keys_(searcher.index.host),
      long_keys_(searcher.index.host) {}

void Shortlist::clear() {
  rows_.clear();
  candidates_.clear();
  short_keys_.clear();
}

void Shortlist::add(Row row, float bound) {
  if (!row.has_long_key()) row.key = short_keys_.keep(row.key_bytes());
  candidates_.push_back({bound, static_cast<uint32_t>(rows_.size())});
  rows_.push_back(row);
}

void Shortlist::measure(const Source& source) {
  if (candidates_.empty()) return;
  order_candidates(source.visit);
  const Batch& batch = searcher_.batch;
  const std::span<Candidate> all = span_of(candidates_);
  size_t fetched = 0;
  for (size_t next = 0; next < all.size();) {
    // Rows that fill the batch are likely to be near, and are quickest alone.
    const size_t most = batch.missing() > 0 ? 1 : searcher_.probe().batch_size();
    for (; fetched < std::min(next + most + kKeysAhead, all.size()); ++fetched) {
      const Row& row = rows_[all[fetched].row];
      if (row.has_long_key() && all[fetched].bound <= batch.limit())
        prefetch_blob(searcher_.index.store, row.place);
    }
    size_t chosen = 0;
    for (size_t bytes = 0; next < all.size() && chosen < most && bytes < kMaxBatchBytes; ++next) {
      if (!is_worth_measuring(all[next], source)) continue;
      bytes += rows_[all[next].row].place.bytes;
      all[chosen++] = all[next];
    }
    if (chosen > 0) offer(all.first(chosen), source);
  }
}

// The most promising rows may rule out the rest. But keys that are measured together wait for the
// longest, which later matters more.
void Shortlist::order_candidates(uint64_t visit) {
  const size_t batch_size = searcher_.probe().batch_size();
  const bool is_ordered = searcher_.batch.is_ordered();
  if (batch_size > 1 && candidates_.size() > batch_size && (!is_ordered || visit > kEarlyVisits)) {
    order_by_size();
  } else if (is_ordered) {
    std::ranges::sort(span_of(candidates_), {}, &Candidate::bound);
  }
}

// A counting sort, in steps of 8 bytes.
void Shortlist::order_by_size() {
  std::array<uint16_t, 65> starts{};
  const auto step_of = [&](const Candidate& candidate) {
    return std::min<size_t>(rows_[candidate.row].place.bytes / 8, starts.size() - 2);
  };
  for (const Candidate& candidate : candidates_) ++starts[step_of(candidate) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::array<Candidate, kMaxSlots> sorted;
  for (const Candidate& candidate : candidates_) sorted[starts[step_of(candidate)]++] = candidate;
  std::copy_n(sorted.begin(), candidates_.size(), candidates_.begin());
}

bool Shortlist::is_worth_measuring(Candidate candidate, const Source& source) {
  const std::optional<double> to_centre = source.to_centre;
  const double limit = searcher_.batch.limit();
  const Row& row = rows_[candidate.row];
  const StoredDistance own = row.to_centre;
  if (candidate.bound > limit) {
    ++searcher_.stats.pruned_by_level[source.view.sieve->levels().size() - 1];
    return false;
  }
  if (to_centre && own.known() &&
      source.view.triangle->lower(*to_centre, *to_centre, own.low, own.high()) > limit) {
    ++searcher_.stats.pruned_by_parent_distance;
    return false;
  }
  return !searcher_.query.screens_first || searcher_.passes_screen(row.id);
}

void Shortlist::offer(std::span<const Candidate> candidates, const Source& source) {
  size_t long_bytes = 0;
  for (const Candidate candidate : candidates) {
    const Row& row = rows_[candidate.row];
    long_bytes += row.has_long_key() ? row.place.bytes : 0;
  }
  long_keys_.resize(long_bytes, kUninitialised);
  std::array<Bytes, kMaxBatchKeys> keys;
  uint8_t* next_key = long_keys_.data();
  for (size_t at = 0; at < candidates.size(); ++at) {
    Row& row = rows_[candidates[at].row];
    if (row.has_long_key()) {
      read_blob(searcher_.index.store, source.blob, row.place, next_key);
      row.key = std::exchange(next_key, next_key + row.place.bytes);
    }
    keys[at] = row.key_bytes();
  }

  Batch& batch = searcher_.batch;
  std::array<double, kMaxBatchKeys> distances;
  searcher_.probe().distances(std::span(keys).first(candidates.size()), batch.limit(),
                              distances.data());
  for (size_t at = 0; at < candidates.size(); ++at) {
    const Row& row = rows_[candidates[at].row];
    if (distances[at] < candidates[at].bound && source.view.triangle != nullptr)
      throw_bound_broken();
    if (batch.accepts(distances[at]) &&
        (searcher_.query.screens_first || searcher_.passes_screen(row.id))) {
      batch.add({distances[at], row.id, source.head, source.visit});
    }
  }
}

}  // namespace metricdb
