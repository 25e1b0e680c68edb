#include "tree/search/region_search.h"

namespace metricdb {
namespace {

// A call to the region's centre has to be able to save more than one.
constexpr size_t kCandidatesWorthACentre = 3;
// The start of a tail record, with the next levels of its code.
constexpr size_t kRecordPrefetchBytes = PrefetchQueue::kChunkBytes;

}  // namespace

RegionSearch::RegionSearch(Searcher& searcher)
    : searcher_(searcher),
      store_(searcher.index.store),
      states_(kMaxGroups, kUninitialised, searcher.index.host),
      runs_(searcher.index.host),
      tail_states_(searcher.index.host),
      tail_groups_(searcher.index.host),
      tail_codes_(searcher.index.host),
      shortlist_(searcher) {}

bool RegionSearch::begin(PageRef head, View& view, TagMatch tags, const Ball& ball,
                         uint64_t prefetched) {
  head_ = head;
  prefetched_ = prefetched;
  view_ = &view;
  levels_ = view.sieve ? view.sieve->levels() : std::span<const uint8_t>{};
  visit_ = ++searcher_.visits;
  catch_up();
  if (!sift_head()) return false;
  tags_ = tags;
  ball_ = ball;
  starts_.assign(2, CodeCursor{});
  step_ = 1;
  plan_step();
  prefetch_records();
  return true;
}

// Issues this stage's prefetches that are still waiting, and later ones if the sieve will not.
void RegionSearch::catch_up() {
  searcher_.prefetches.issue_until(view_->paces ? prefetched_ : searcher_.prefetches.end());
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

void RegionSearch::prefetch_records() {
  const bool has_deep_levels = levels_.size() > 1;
  // Where a record lies is known only from its mark, but those of a tail are much of a size.
  for (size_t at = 0; at < region_.row_pages; ++at) {
    const size_t first = region_.first_slots[at];
    const size_t end = region_.end_slot(at);
    size_t slot =
        alive_.next(has_deep_levels ? std::max(first, region_.column_slots()) : first, end);
    if (slot >= end) continue;
    const uint8_t* page = store_.guess_address(region_.row_page(at).block);
    if (page == nullptr) continue;
    const uint8_t* records = page + offsetof(RowPage, data);
    __builtin_prefetch(page);
    __builtin_prefetch(records + RowPage::mark_offset(slot - first));
    for (; has_deep_levels && slot < end; slot = alive_.next(slot + 1, end)) {
      const size_t guess = (slot - first) * region_.last_record_bytes;
      if (guess < RowPage::kCapacity)
        searcher_.prefetches.add(records + guess, kRecordPrefetchBytes);
    }
  }
}

bool RegionSearch::advance() {
  if (std::exchange(tags_, TagMatch::kAll) == TagMatch::kSome) apply_filters();
  if (!runs_.empty()) {
    sift_columns();
    ++step_;
    plan_step();
    if (!runs_.empty()) return true;
  }
  if (levels_.size() > 1 &&
      alive_.any_in_groups(region_.column_slots() / kGroupRows, groups_for(region_.slots))) {
    for (size_t page = 0; page < region_.row_pages; ++page) sift_tail(page);
  }
  if (alive_count_ > 0) measure_survivors();
  return false;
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
  store_.prefetch_address(page->pages[0]);
  store_.prefetch_address(page->pages[page->page_count() - 1]);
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

// Finds and prefetches the codes that the next step will read.
void RegionSearch::plan_step() {
  runs_.clear();
  if (step_ >= levels_.size() || alive_count_ == 0) return;
  const std::span<const Level> levels = view_->layout.levels();
  const size_t groups = region_.code_groups;
  const size_t filled = region_.column_slots() / kGroupRows;
  const size_t level = levels_[step_];
  while (starts_.size() <= level) {
    const Level before = levels[starts_.size() - 1];
    starts_.emplace_back(starts_.back()).pass(before, groups, [](CodeRun) {});
  }
  const size_t bytes = group_bytes(levels[level]);
  CodeCursor cursor = starts_[level];
  cursor.pass(levels[level], groups, [&](CodeRun run) {
    run.groups = run.groups_before(filled);
    uint64_t live = 0;
    for (size_t group = 0; group < run.groups; ++group)
      live |= uint64_t{alive_.groups[run.first_group + group] != 0} << group;
    if (live == 0) return;
    runs_.push_back(run);
    const uint8_t* page = store_.guess_address(region_.pages[run.page]);
    if (page == nullptr) return;
    __builtin_prefetch(page);
    const uint8_t* codes = page + offsetof(CodePage, codes) + run.offset;
    for (; live != 0; live &= live - 1)
      searcher_.prefetches.add(codes + std::countr_zero(live) * bytes, bytes);
  });
  prefetched_ = searcher_.prefetches.end();
  if (starts_.size() == level + 1) starts_.push_back(cursor);
}

void RegionSearch::sift_columns() {
  catch_up();
  for (const CodeRun& run : runs_) {
    const Pinned<CodePage> page(store_, region_.page(run.page));
    sift(step_, &page->codes[run.offset], run.groups, &alive_.groups[run.first_group],
         &states_[run.first_group]);
  }
  credit_level(step_, alive_count_ - alive_.count_in_groups(0, groups_for(region_.slots)));
}

// The sieve sees the tail rows of one page as groups of their own, filled a level at a time.
void RegionSearch::sift_tail(size_t row_page) {
  const size_t first = std::max<size_t>(region_.first_slots[row_page], region_.column_slots());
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

SlotSet RegionSearch::most_promising(size_t count) const {
  // A heap with the least promising on top, which most rows need only be compared with.
  std::array<std::pair<float, uint16_t>, kMaxSlots> heap;
  auto* end = heap.begin();
  for (size_t group = 0; group < groups_for(region_.slots); ++group) {
    for (unsigned lanes = alive_.groups[group]; lanes != 0; lanes &= lanes - 1) {
      const size_t slot = group * kGroupRows + std::countr_zero(lanes);
      if (end == heap.begin() + count) {
        if (!(bound_of(slot) < heap[0].first)) continue;
        std::pop_heap(heap.begin(), end--);
      }
      *end++ = {bound_of(slot), slot};
      std::push_heap(heap.begin(), end);
    }
  }
  SlotSet best;
  for (const auto& [bound, slot] : std::span(heap.begin(), end)) best.add(slot);
  return best;
}

void RegionSearch::measure_survivors() {
  // Until the batch is full nothing has been pruned. Its most promising rows fill it, and the
  // limit that they set spares fetching most of the others.
  const size_t missing = searcher_.batch.missing();
  if (missing > 0 && alive_count_ > 2 * missing && !levels_.empty()) {
    const SlotSet best = most_promising(missing);
    measure(best, missing, false);
    const float limit = round_down(searcher_.batch.limit());
    for (size_t group = 0; group < groups_for(region_.slots); ++group) {
      unsigned dropped = best.groups[group];
      for (size_t lane = 0; lane < kGroupRows && alive_.groups[group] != 0; ++lane)
        dropped |= (states_[group].bound[lane] > limit ? 1U : 0U) << lane;
      alive_.groups[group] &= ~dropped;
    }
    alive_count_ -= missing;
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

  shortlist_.clear();
  for_each_record(store_, view_->layout, region_, slots, [&](size_t slot, const Row& row) {
    if (batch.has_had(row.id)) return;
    if (!searcher_.measures()) return batch.add({.id = row.id});
    shortlist_.add(row, bound_of(slot));
  });
  shortlist_.measure({*view_, head_, region_.blob, visit_, to_centre});
}

}  // namespace metricdb
