#include "tree/search/region_sifter.h"

namespace metricdb {

RegionSifter::RegionSifter(const Index& index, const Query& query, Prefetcher& prefetcher,
                           SearchStats& stats)
    : store_(index.store),
      query_(query),
      prefetcher_(prefetcher),
      stats_(stats),
      rows_(index.host),
      next_{.runs = Vector<CodeRun>(index.host)},
      tail_{Vector<const uint8_t*>(index.host), ByteVector(index.host),
            Vector<GroupState>(index.host)} {}

bool RegionSifter::sift_head(const Subtree& region, const Ball& ball, uint64_t visit,
                             Cutoff cutoff) {
  rows_.model = region.model;
  rows_.levels = region.model->levels();
  {
    const Pinned<RegionHead> page(store_, region.page);
    region.model->layout.check(*page);
    prefetcher_.page_addresses(*page);
    const size_t groups = groups_for(page->slots);
    rows_.slots = page->live;
    rows_.count = rows_.slots.count_in_groups(0, groups);
    ++stats_.regions_visited;
    stats_.rows_sifted += rows_.count;
    if (!rows_.levels.empty()) {
      sift(0, cutoff, page->codes.data(), groups, rows_.slots.groups.data(), rows_.states.data());
      credit_step(0, rows_.count - rows_.slots.count_in_groups(0, groups));
    }
    if (rows_.count == 0) return false;
    rows_.region = static_cast<const RegionInfo&>(*page);
  }
  rows_.head = region.page;
  rows_.visit = visit;
  rows_.ball = ball;
  rows_.tested = 0;
  needs_tags_ = region.tags == TagMatch::kSome;
  needs_filtering_ = needs_tags_ || query_.only_rows != nullptr;
  level_starts_.assign(2, CodeCursor{});
  next_.step = 0;
  if (needs_tags_ && rows_.region.tag_page) {
    // Most rows may fail, so their codes and records are not fetched until the next stage.
    prefetcher_.tags(rows_.region.tag_page);
  } else {
    plan_first_step();
  }
  return true;
}

bool RegionSifter::sift_deeper(Cutoff cutoff, bool filters_early) {
  if (needs_filtering_ && filters_early) apply_filters();
  if (rows_.count == 0) return false;
  if (next_.step == 0) {
    plan_first_step();
    return true;
  }
  if (!next_.runs.empty()) {
    sift_code_pages(cutoff);
    ++next_.step;
    plan_step();
    if (!next_.runs.empty()) return true;
  }
  const RegionInfo& region = rows_.region;
  if (rows_.levels.size() > 1 &&
      rows_.slots.any_in_groups(region.column_slots() / kGroupRows, rows_.groups())) {
    for (size_t page = 0; page < region.row_pages; ++page) sift_tail(page, cutoff);
  }
  if (needs_filtering_ && rows_.count > 0) apply_filters();
  return false;
}

size_t RegionSifter::count_within(const Subtree& region, Cutoff cutoff) {
  if (!sift_head(region, {}, 0, cutoff)) return 0;
  needs_filtering_ = false;
  while (sift_deeper(cutoff, false)) {
  }
  return rows_.count;
}

void RegionSifter::apply_filters() {
  needs_filtering_ = false;
  rows_.tested = rows_.count;
  rows_.rejected = rows_.slots;
  const RegionLayout& layout = rows_.model->layout;
  if (needs_tags_) filter_region(store_, layout, rows_.region, query_.filters, rows_.slots);
  if (query_.only_rows != nullptr) {
    for_each_record(store_, layout, rows_.region, rows_.slots, [&](size_t slot, const Row& row) {
      if (!query_.only_rows->contains(row.id)) rows_.slots.remove(slot);
    });
  }
  for (size_t group = 0; group < kMaxGroups; ++group)
    rows_.rejected.groups[group] ^= rows_.slots.groups[group];
  rows_.count = rows_.slots.count_in_groups(0, rows_.groups());
  stats_.pruned_by_filter += rows_.tested - rows_.count;
}

void RegionSifter::plan_first_step() {
  next_.step = 1;
  plan_step();
  prefetcher_.records(rows_.region, rows_.slots, rows_.levels.size() > 1);
}

// Finds and prefetches the codes that the next step will read.
void RegionSifter::plan_step() {
  next_.runs.clear();
  if (next_.step >= rows_.levels.size() || rows_.count == 0) return;
  const std::span<const Level> levels = rows_.model->layout.levels();
  const size_t groups = rows_.region.code_groups;
  const size_t filled = rows_.region.column_slots() / kGroupRows;
  const size_t level = rows_.levels[next_.step];
  while (level_starts_.size() <= level) {
    const Level before = levels[level_starts_.size() - 1];
    level_starts_.emplace_back(level_starts_.back()).pass(before, groups, [](CodeRun) {});
  }
  CodeCursor cursor = level_starts_[level];
  cursor.pass(levels[level], groups, [&](CodeRun run) {
    run.groups = run.groups_before(filled);
    uint64_t live = 0;
    for (size_t group = 0; group < run.groups; ++group)
      live |= uint64_t{rows_.slots.groups[run.first_group + group] != 0} << group;
    if (live == 0) return;
    next_.runs.push_back(run);
    next_.ticket = prefetcher_.codes(rows_.region, run, live, group_bytes(levels[level]));
  });
  if (level_starts_.size() == level + 1) level_starts_.push_back(cursor);
}

void RegionSifter::sift_code_pages(Cutoff cutoff) {
  prefetcher_.catch_up(next_.ticket, rows_.model->sieve_prefetches);
  for (const CodeRun& run : next_.runs) {
    const Pinned<CodePage> page(store_, rows_.region.page(run.page));
    sift(next_.step, cutoff, &page->codes[run.offset], run.groups,
         &rows_.slots.groups[run.first_group], &rows_.states[run.first_group]);
  }
  credit_step(next_.step, rows_.count - rows_.slots.count_in_groups(0, rows_.groups()));
}

// A tail row has its deeper levels in its record. The rows of one page are copied into groups of
// their own for the sieve, a level at a time.
void RegionSifter::sift_tail(size_t row_page, Cutoff cutoff) {
  const RegionInfo& region = rows_.region;
  const size_t first = std::max<size_t>(region.first_slots[row_page], region.column_slots());
  const size_t end = region.end_slot(row_page);
  if (rows_.slots.next(first, end) >= end) return;

  const RegionLayout& layout = rows_.model->layout;
  const Pinned<RowPage> page(store_, region.row_page(row_page));
  std::array<uint16_t, kMaxSlots> slots;
  SlotSet lanes;
  tail_.codes.clear();
  tail_.states.resize(groups_for(end - first));
  for (size_t slot = first; (slot = rows_.slots.next(slot, end)) < end; ++slot) {
    const size_t lane = tail_.codes.size();
    slots[lane] = slot;
    lanes.add(lane);
    tail_.codes.push_back(
        layout.record(region, slot, *page, slot - region.first_slots[row_page]).code);
    const GroupState& from = rows_.states[slot / kGroupRows];
    GroupState& to = tail_.states[lane / kGroupRows];
    to.partial[lane % kGroupRows] = from.partial[slot % kGroupRows];
    to.bound[lane % kGroupRows] = from.bound[slot % kGroupRows];
  }

  const size_t count = tail_.codes.size();
  const size_t groups = groups_for(count);
  tail_.groups.resize(std::max(tail_.groups.size(), groups * kGroupRows * kMaxLevelBytes));
  size_t left = count;
  for (size_t step = 1; step < rows_.levels.size() && left > 0; ++step) {
    const Level level = layout.levels()[rows_.levels[step]];
    const size_t offset = layout.offset_of(rows_.levels[step]) - layout.first_bytes();
    for (size_t lane = 0; (lane = lanes.next(lane, count)) < count; ++lane) {
      put_lane(level, &tail_.groups[lane / kGroupRows * group_bytes(level)], lane % kGroupRows,
               tail_.codes[lane] + offset);
    }
    sift(step, cutoff, tail_.groups.data(), groups, lanes.groups.data(), tail_.states.data());
    const size_t before = std::exchange(left, lanes.count_in_groups(0, groups));
    credit_step(step, before - left);
  }

  for (size_t lane = 0; lane < count; ++lane) {
    const size_t slot = slots[lane];
    if (!lanes.contains(lane)) rows_.slots.remove(slot);
    rows_.states[slot / kGroupRows].bound[slot % kGroupRows] =
        tail_.states[lane / kGroupRows].bound[lane % kGroupRows];
  }
}

void RegionSifter::sift(size_t step, Cutoff cutoff, const uint8_t* codes, size_t groups,
                        GroupMask* alive, GroupState* states) {
  ModelQuery& model = *rows_.model;
  if (const double limit = cutoff.at_step(step); model.sieve_limit != limit) {
    model.sieve_limit = limit;
    model.sieve->set_limit(limit);
  }
  stats_.code_bytes_read += model.sieve->sift(rows_.levels[step], codes, groups, alive, states);
}

void RegionSifter::credit_step(size_t step, size_t pruned) {
  rows_.count -= pruned;
  stats_.pruned_by_level[step] += pruned;
  stats_.levels = std::max(stats_.levels, step + 1);
}

}  // namespace metricdb
