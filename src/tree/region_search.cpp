#include "tree/region_search.h"

#include "metric/axioms.h"

namespace metricdb {
namespace {

// A call to the region's centre has to be able to save more than one.
constexpr size_t kCandidatesWorthACentre = 3;
// The start of a tail record, with the next levels of its code.
constexpr size_t kRecordPrefetchBytes = 128;

}  // namespace

RegionSearch::RegionSearch(Searcher& searcher)
    : searcher_(searcher),
      store_(searcher.index.store),
      states_(kMaxGroups, kUninitialised, searcher.index.host),
      tail_states_(searcher.index.host),
      tail_groups_(searcher.index.host),
      tail_codes_(searcher.index.host),
      candidates_(searcher.index.host),
      short_keys_(searcher.index.host),
      long_key_(searcher.index.host) {}

bool RegionSearch::begin(PageRef head, View& view, TagMatch tags, const Ball& ball) {
  head_ = head;
  view_ = &view;
  levels_ = view.sieve ? view.sieve->levels() : std::span<const uint8_t>{};
  if (!sift_head()) return false;
  tags_ = tags;
  ball_ = ball;
  visit_ = searcher_.stats.regions_visited;
  prefetch_next_pages();
  return true;
}

void RegionSearch::sift(size_t step, const uint8_t* groups, size_t count, GroupMask* alive,
                        GroupState* states) {
  if (view_->limit != searcher_.limit_at(step)) {
    view_->limit = searcher_.limit_at(step);
    view_->sieve->set_limit(view_->limit);
  }
  searcher_.stats.code_bytes_read +=
      view_->sieve->sift(levels_[step], groups, count, alive, states);
}

void RegionSearch::prefetch_next_pages() {
  const bool has_deep_levels = levels_.size() > 1;
  if (has_deep_levels && levels_[1] == 1) {
    const Level level = view_->layout.levels()[1];
    CodeCursor{}.pass(level, region_.sealed_slots / kGroupRows,
                      [&](CodeRun run) { prefetch_live_groups(level, run); });
  }
  // Where a record lies is known only from its mark, but those of a tail are much of a size.
  for (size_t at = 0; at < region_.row_pages; ++at) {
    const size_t first = region_.first_slots[at];
    const size_t end = region_.end_slot(at);
    size_t slot =
        alive_.next(has_deep_levels ? std::max<size_t>(first, region_.sealed_slots) : first, end);
    if (slot >= end) continue;
    const BlockId block = region_.row_page(at).block;
    store_.prefetch(block, 0, 1);
    store_.prefetch(block, offsetof(RowPage, data) + RowPage::mark_offset(slot - first), 1);
    for (; has_deep_levels && slot < end; slot = alive_.next(slot + 1, end)) {
      const size_t guess = offsetof(RowPage, data) + (slot - first) * region_.last_record_bytes;
      if (guess + kRecordPrefetchBytes <= kPageBytes)
        store_.prefetch(block, guess, kRecordPrefetchBytes);
    }
  }
}

void RegionSearch::finish() {
  if (tags_ == TagMatch::kSome) apply_filters();
  if (levels_.size() > 1) {
    sift_sealed();
    if (alive_.any_in_groups(region_.sealed_slots / kGroupRows, groups_for(region_.slots))) {
      for (size_t page = 0; page < region_.row_pages; ++page) sift_tail(page);
    }
  }
  if (alive_count_ > 0) measure_survivors();
}

// Most regions end here, with one page read. Returns whether any row is left.
bool RegionSearch::sift_head() {
  SearchStats& stats = searcher_.stats;
  const Pinned<RegionHead> page(store_, head_);
  view_->layout.check(*page);
  const size_t groups = groups_for(page->slots);
  alive_ = page->live;
  const size_t live = alive_count_ = alive_.count_in_groups(0, groups);
  ++stats.regions_visited;
  stats.rows_sifted += live;
  if (!levels_.empty()) {
    sift(0, page->codes.data(), groups, alive_.groups.data(), states_.data());
    credit_level(0, live - alive_.count_in_groups(0, groups));
  }
  if (alive_count_ > 0) region_ = static_cast<const RegionInfo&>(*page);
  return alive_count_ > 0;
}

void RegionSearch::credit_level(size_t step, size_t pruned) {
  alive_count_ -= pruned;
  searcher_.stats.pruned_by_level[step] += pruned;
  searcher_.stats.levels = std::max(searcher_.stats.levels, step + 1);
}

void RegionSearch::apply_filters() {
  for_each_record(store_, view_->layout, region_, alive_, [&](size_t slot, const Row& row) {
    if (searcher_.matches(row)) return;
    alive_.remove(slot);
    --alive_count_;
    ++searcher_.stats.pruned_by_filter;
  });
}

void RegionSearch::prefetch_live_groups(Level level, CodeRun run) {
  if (!alive_.any_in_groups(run.first_group, run.first_group + run.groups)) return;
  const size_t bytes = group_bytes(level);
  store_.prefetch(region_.pages[run.page], 0, 1);
  for (size_t group = 0; group < run.groups; ++group) {
    if (alive_.groups[run.first_group + group] == 0) continue;
    store_.prefetch(region_.pages[run.page], offsetof(CodePage, codes) + run.offset + group * bytes,
                    bytes);
  }
}

void RegionSearch::sift_sealed() {
  const std::span<const Level> levels = view_->layout.levels();
  const size_t groups = region_.sealed_slots / kGroupRows;
  size_t left = alive_.count_in_groups(0, groups);
  // Where each level starts, worked out only as far as the search gets.
  std::array<CodeCursor, kMaxLevels + 1> starts;
  starts[1] = {0, 0};
  size_t known = 1;
  std::optional<Pinned<CodePage>> page;
  size_t pinned = 0;

  for (size_t step = 1; step < levels_.size() && left > 0; ++step) {
    const size_t level = levels_[step];
    for (; known < level; ++known) {
      starts[known + 1] = starts[known];
      starts[known + 1].pass(levels[known], groups, [](CodeRun) {});
    }
    CodeCursor cursor = starts[level];
    cursor.pass(levels[level], groups, [&](CodeRun run) {
      if (!alive_.any_in_groups(run.first_group, run.first_group + run.groups)) return;
      if (level > 1) prefetch_live_groups(levels[level], run);
      if (!page || pinned != run.page) page.emplace(store_, region_.page(pinned = run.page));
      sift(step, &(*page)->codes[run.offset], run.groups, &alive_.groups[run.first_group],
           &states_[run.first_group]);
    });
    if (level == known) starts[++known] = cursor;
    const size_t before = std::exchange(left, alive_.count_in_groups(0, groups));
    credit_level(step, before - left);
  }
}

// The sieve sees the tail rows of one page as groups of their own, filled a level at a time.
void RegionSearch::sift_tail(size_t row_page) {
  const size_t first = std::max(region_.first_slots[row_page], region_.sealed_slots);
  const size_t end = region_.end_slot(row_page);
  if (alive_.next(first, end) >= end) return;

  const RegionLayout& layout = view_->layout;
  const Pinned<RowPage> page(store_, region_.row_page(row_page));
  std::array<uint16_t, kMaxSlots> slots;
  SlotSet lanes;
  tail_codes_.clear();
  tail_states_.resize(groups_for(end - first));
  for (size_t slot = first; (slot = alive_.next(slot, end)) < end; ++slot) {
    const size_t lane = tail_codes_.size();
    slots[lane] = slot;
    lanes.add(lane);
    tail_codes_.push_back(
        layout.record(region_, slot, *page, slot - region_.first_slots[row_page]).code);
    const GroupState& from = states_[slot / kGroupRows];
    GroupState& to = tail_states_[lane / kGroupRows];
    to.partial[lane % kGroupRows] = from.partial[slot % kGroupRows];
    to.bound[lane % kGroupRows] = from.bound[slot % kGroupRows];
  }

  const size_t count = tail_codes_.size();
  const size_t groups = groups_for(count);
  tail_groups_.resize(std::max(tail_groups_.size(), groups * kGroupRows * kMaxLevelBytes));
  size_t left = count;
  for (size_t step = 1; step < levels_.size() && left > 0; ++step) {
    const Level level = layout.levels()[levels_[step]];
    const size_t offset = layout.offset_of(levels_[step]) - layout.first_bytes();
    for (size_t lane = 0; (lane = lanes.next(lane, count)) < count; ++lane) {
      put_lane(level, &tail_groups_[lane / kGroupRows * group_bytes(level)], lane % kGroupRows,
               tail_codes_[lane] + offset);
    }
    sift(step, tail_groups_.data(), groups, lanes.groups.data(), tail_states_.data());
    const size_t before = std::exchange(left, lanes.count_in_groups(0, groups));
    credit_level(step, before - left);
  }

  for (size_t lane = 0; lane < count; ++lane) {
    const size_t slot = slots[lane];
    if (!lanes.contains(lane)) alive_.remove(slot);
    states_[slot / kGroupRows].bound[slot % kGroupRows] =
        tail_states_[lane / kGroupRows].bound[lane % kGroupRows];
  }
}

float RegionSearch::bound_of(size_t slot) const {
  if (levels_.empty()) return -kFloatInfinity;
  return std::max(-kFloatInfinity, states_[slot / kGroupRows].bound[slot % kGroupRows]);
}

void RegionSearch::measure_survivors() {
  // Until the batch is full nothing has been pruned. Its most promising rows fill it, and the
  // limit that they set spares fetching most of the others.
  const size_t missing = searcher_.batch.missing();
  if (missing > 0 && alive_count_ > 2 * missing && !levels_.empty()) {
    std::array<std::pair<float, uint16_t>, kMaxSlots> ranked;
    size_t count = 0;
    for (size_t slot = 0; (slot = alive_.next(slot, region_.slots)) < region_.slots; ++slot) {
      ranked[count++] = {bound_of(slot), slot};
    }
    const size_t chosen = std::min(missing, count);
    std::nth_element(ranked.begin(), ranked.begin() + chosen, ranked.begin() + count);
    SlotSet best;
    for (size_t at = 0; at < chosen; ++at) best.add(ranked[at].second);
    measure(best, chosen, false);
    for (size_t at = 0; at < count; ++at) {
      if (at < chosen || ranked[at].first > searcher_.batch.limit())
        alive_.remove(ranked[at].second);
    }
    alive_count_ -= chosen;
    credit_level(levels_.size() - 1,
                 alive_count_ - alive_.count_in_groups(0, groups_for(region_.slots)));
  }
  measure(alive_, alive_count_, true);
}

void RegionSearch::measure(const SlotSet& slots, size_t count, bool may_use_ball) {
  Batch& batch = searcher_.batch;
  std::optional<double> to_centre;
  if (may_use_ball && ball_.centre && count >= kCandidatesWorthACentre) {
    to_centre = searcher_.enter(ball_, *view_->triangle, count);
    if (!to_centre) return;
  }

  // Keys are copied out, since no page may stay pinned while a distance is computed.
  candidates_.clear();
  short_keys_.clear();
  for_each_record(store_, view_->layout, region_, slots, [&](size_t slot, Row row) {
    if (batch.has_had(row.id)) return;
    if (!searcher_.measures()) return batch.add({.id = row.id});
    if (!row.has_long_key()) row.key = short_keys_.keep(row.key_bytes());
    candidates_.push_back({bound_of(slot), row});
  });
  if (batch.is_ordered()) std::ranges::sort(span_of(candidates_), {}, &Candidate::bound);

  for (auto& candidate : candidates_) {
    auto& row = candidate.row;
    if (candidate.bound > batch.limit()) {
      ++searcher_.stats.pruned_by_level[levels_.size() - 1];
      continue;
    }
    if (to_centre && row.to_centre.known() &&
        view_->triangle->lower(*to_centre, *to_centre, row.to_centre.low, row.to_centre.high()) >
            batch.limit()) {
      ++searcher_.stats.pruned_by_parent_distance;
      continue;
    }
    const bool screens_first = searcher_.query.screens_first;
    if (screens_first && !searcher_.is_wanted(row.id)) continue;
    if (row.has_long_key()) {
      long_key_.resize(row.place.bytes, kUninitialised);
      read_blob(store_, region_.blob, row.place, long_key_.data());
      row.key = long_key_.data();
    }
    const double distance = searcher_.probe().distance(row.key_bytes(), batch.limit());
    if (distance < candidate.bound && view_->triangle != nullptr) throw_bound_broken();
    if (batch.accepts(distance) && (screens_first || searcher_.is_wanted(row.id))) {
      batch.add({distance, row.id, head_, visit_});
    }
  }
}

}  // namespace metricdb
