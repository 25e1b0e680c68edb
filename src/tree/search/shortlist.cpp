#include "tree/search/shortlist.h"

#include <numeric>

#include "metric/axioms.h"

namespace metricdb {
namespace {

// A call to the region's centre has to be able to save more than one.
constexpr size_t kCandidatesWorthACentre = 3;
// After so many regions the limit hardly falls within one.
constexpr uint64_t kEarlyVisits = 8;
// Long keys are prefetched this far ahead of those being measured.
constexpr size_t kKeysAhead = 2;
// Long keys that are measured together are in memory together.
constexpr size_t kMaxBytesTogether = size_t{64} << 10;
// Measured rows wait for the filter in case nearer ones make the call needless. But while they wait
// they do not lower the limit, so no more than this many do.
constexpr size_t kMaxWaitingRows = 32;

// The `count` survivors with the least bounds.
SlotSet most_promising(const Survivors& survivors, size_t count) {
  // A heap with the least promising on top, which most rows need only be compared with.
  std::array<std::pair<float, uint16_t>, kMaxSlots> heap;
  auto* end = heap.begin();
  for (size_t group = 0; group < survivors.groups(); ++group) {
    for (unsigned lanes = survivors.slots.groups[group]; lanes != 0; lanes &= lanes - 1) {
      const size_t slot = group * kGroupRows + std::countr_zero(lanes);
      if (end == heap.begin() + count) {
        if (!(survivors.bound_of(slot) < heap[0].first)) continue;
        std::pop_heap(heap.begin(), end--);
      }
      *end++ = {survivors.bound_of(slot), slot};
      std::push_heap(heap.begin(), end);
    }
  }
  SlotSet best;
  for (const auto& [bound, slot] : std::span(heap.begin(), end)) best.add(slot);
  return best;
}

// Removes the rows that have been measured, and those whose bound is above the limit. Returns the
// number of the latter.
size_t narrow(Survivors& survivors, const SlotSet& measured, float limit) {
  for (size_t group = 0; group < survivors.groups(); ++group) {
    unsigned dropped = measured.groups[group];
    for (size_t lane = 0; lane < kGroupRows && survivors.slots.groups[group] != 0; ++lane)
      dropped |= (survivors.states[group].bound[lane] > limit ? 1U : 0U) << lane;
    survivors.slots.groups[group] &= ~dropped;
  }
  const size_t unmeasured = survivors.count - measured.size();
  survivors.count = survivors.slots.count_in_groups(0, survivors.groups());
  return unmeasured - survivors.count;
}

}  // namespace

Shortlist::Shortlist(const Index& index, PreparedQuery& query, RowFilter* before_measuring,
                     Prefetcher& prefetcher, Batch& batch, SearchStats& stats)
    : store_(index.store),
      query_(query),
      before_measuring_(before_measuring),
      prefetcher_(prefetcher),
      batch_(batch),
      stats_(stats),
      rows_(index.host),
      candidates_(index.host),
      short_keys_(index.host),
      long_keys_(index.host),
      waiting_(index.host) {}

void Shortlist::measure(Survivors& survivors, RowFilter* filter) {
  if (!query_.key()) {
    read_candidates(survivors.slots, survivors);
    for (const Row& row : rows_) {
      if (passes(filter, row.id, stats_)) batch_.add({.id = row.id});
    }
    return;
  }
  if (!survivors.levels.empty()) fill_batch(survivors, filter);
  Source source{survivors, filter};
  if (survivors.ball.centre && survivors.count >= kCandidatesWorthACentre) {
    source.to_centre = query_.enter_ball(survivors.ball, *survivors.model->triangle, batch_.limit(),
                                         survivors.count);
    if (!source.to_centre) return;
  }
  measure_slots(survivors.slots, source);
}

// Until the batch is full it sets no limit. The most promising rows fill it, and the limit that
// they set spares reading most of the others. If some are rejected, the next round takes twice as
// many.
void Shortlist::fill_batch(Survivors& survivors, RowFilter* filter) {
  for (size_t count = batch_.missing(); batch_.missing() > 0 && survivors.count > 2 * count;
       count *= 2) {
    const SlotSet best = most_promising(survivors, count);
    measure_slots(best, {survivors, filter});
    stats_.pruned_by_level[survivors.levels.size() - 1] +=
        narrow(survivors, best, round_down(batch_.limit()));
  }
}

void Shortlist::measure_slots(const SlotSet& slots, const Source& source) {
  read_candidates(slots, source.survivors);
  const bool is_early = batch_.is_ordered() && source.survivors.visit <= kEarlyVisits;
  order_candidates(is_early);
  waiting_.clear();
  const std::span<Candidate> all = span_of(candidates_);
  size_t prefetched = 0;
  for (size_t next = 0; next < all.size();) {
    // Rows that fill the batch are likely to be near, and are quickest alone.
    const size_t most = is_early && batch_.missing() > 0 ? 1 : query_.batch_size();
    for (; prefetched < std::min(next + most + kKeysAhead, all.size()); ++prefetched) {
      const Row& row = rows_[all[prefetched].row];
      if (row.has_long_key() && all[prefetched].bound <= batch_.limit())
        prefetcher_.long_key(row.place);
    }
    size_t chosen = 0;
    for (size_t bytes = 0; next < all.size() && chosen < most && bytes < kMaxBytesTogether;
         ++next) {
      if (!is_worth_measuring(all[next], source)) continue;
      bytes += rows_[all[next].row].place.bytes;
      all[chosen++] = all[next];
    }
    if (chosen > 0) measure_together(all.first(chosen), source);
    if (waiting_.empty()) continue;
    // A row that is within the next candidate's bound has no reason to wait.
    const bool may_wait = next < all.size() && waiting_.size() < kMaxWaitingRows;
    filter_waiting(may_wait ? all[next].bound : kInfinity, source.filter);
  }
}

// Short keys are copied, since no page may stay pinned while a distance is computed.
void Shortlist::read_candidates(const SlotSet& slots, const Survivors& survivors) {
  rows_.clear();
  candidates_.clear();
  short_keys_.clear();
  for_each_record(
      store_, survivors.model->layout, survivors.region, slots, [&](size_t slot, Row row) {
        if (batch_.is_repeat(row.id)) return;
        if (!row.has_long_key()) row.key = short_keys_.keep(row.key_bytes());
        candidates_.push_back({survivors.bound_of(slot), static_cast<uint32_t>(rows_.size())});
        rows_.push_back(row);
      });
}

// Early in a walk, the most promising rows go first, since they may rule out the rest. Later it
// matters more that keys measured together take as long as the longest of them.
void Shortlist::order_candidates(bool is_early) {
  const size_t together = query_.batch_size();
  if (together > 1 && candidates_.size() > together && !is_early) {
    order_by_size();
  } else if (batch_.is_ordered()) {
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
  const double limit = batch_.limit();
  const Row& row = rows_[candidate.row];
  const StoredDistance own = row.to_centre;
  if (candidate.bound > limit) {
    ++stats_.pruned_by_level[source.survivors.levels.size() - 1];
    return false;
  }
  if (to_centre && own.known() &&
      source.survivors.model->triangle->lower(*to_centre, *to_centre, own.low, own.high()) >
          limit) {
    ++stats_.pruned_by_parent_distance;
    return false;
  }
  if (passes(before_measuring_, row.id, stats_)) return true;
  batch_.note_rejected(candidate.bound, source.survivors.visit);
  return false;
}

void Shortlist::measure_together(std::span<const Candidate> candidates, const Source& source) {
  const Survivors& survivors = source.survivors;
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
      read_blob(store_, survivors.region.blob, row.place, next_key);
      row.key = std::exchange(next_key, next_key + row.place.bytes);
    }
    keys[at] = row.key_bytes();
  }

  std::array<double, kMaxBatchKeys> distances;
  query_.distances(std::span(keys).first(candidates.size()), batch_.limit(), distances.data());
  for (size_t at = 0; at < candidates.size(); ++at) {
    if (distances[at] < candidates[at].bound && survivors.model->triangle != nullptr)
      throw_bound_broken();
    if (!batch_.accepts(distances[at])) continue;
    const FoundRow row{distances[at], rows_[candidates[at].row].id, survivors.head,
                       survivors.visit};
    if (source.filter == nullptr) {
      batch_.add(row);
    } else {
      const auto nearer = std::find_if(
          waiting_.begin(), waiting_.end(),
          [&](const FoundRow& other) { return batch_.precedes(other.distance, row.distance); });
      waiting_.insert(nearer, row);
    }
  }
}

// Nearest first, since a row that passes may leave no room in the batch for the later ones.
void Shortlist::filter_waiting(double up_to, RowFilter* filter) {
  for (; !waiting_.empty() && !(waiting_.back().distance > up_to); waiting_.pop_back()) {
    const FoundRow& row = waiting_.back();
    if (!batch_.accepts(row.distance)) continue;
    passes(filter, row.id, stats_) ? batch_.add(row)
                                   : batch_.note_rejected(row.distance, row.visit);
  }
}

}  // namespace metricdb
