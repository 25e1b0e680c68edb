#include "tree/search/walk.h"

namespace metricdb {
namespace {

// A batch that so many regions have not filled is held back by a filter or a radius, or is large.
constexpr uint64_t kMaxDiveRegions = 8;
// Testing a row's id costs about as much as sifting it, and spares deeper levels
// only where a whole group fails. So it goes first only if fewer than one row in so many passes.
// Fitted to sentence embeddings. Filter columns alone cost far less, and always go first.
constexpr uint64_t kRowsPerPassToFilterEarly = 32;
// With so many rejected rows within the limit, it is unlikely to fall to a calibrated size.
constexpr size_t kMaxRejectedRows = 4 * kCalibratedRows.back();
// Fitted so that 1% of the benchmark's queries count as unusual, and half of those that are blends
// of two images, whose recall would otherwise fall short.
constexpr double kLeastShareKept = 0.6;
// If more of the rows within the limit are rejected before the first that passes, the batch holds
// only the furthest. With 10 rows and a filter unrelated to distance, that happens 2% of the time.
constexpr double kMaxShareRejectedFirst = 1.0 / 3;

std::optional<Bytes> key_to_measure(const Index& index, const Query& query, Tree tree) {
  const bool is_comparable =
      tree == kKeyTree && query.key && index.metric.query_shape(*query.key) == index.meta().shape;
  return is_comparable ? query.key : std::nullopt;
}

}  // namespace

Walk::Walk(const Index& index, const Query& query, Tree tree, Batch& batch, SearchStats& stats)
    : host_(index.host),
      query_(query),
      batch_(batch),
      stats_(stats),
      prefetcher_(index.store),
      prepared_(index, key_to_measure(index, query, tree), prefetcher_, stats),
      traversal_(index, tree, query.filters, prepared_, prefetcher_, stats),
      scheduler_(index, query, prefetcher_, stats),
      shortlist_(index, prepared_, query.before_measuring, prefetcher_, batch, stats),
      restarts_(index.host) {}

void Walk::start(RowFilter* filter, const ShortcutTable* shortcuts) {
  ++stats_.walks;
  filter_ = filter;
  shortcut_table_ = shortcuts;
  shortcuts_ = nullptr;
  wants_only_nan_ = false;
  if (shortcuts != nullptr) batch_.count_rejected_rows(kMaxRejectedRows);
  visits_ = visited_rows_ = tested_rows_ = passed_rows_ = 0;
  scheduler_.clear();
  restarts_.clear();
  begin_pass();
}

void Walk::begin_pass() {
  restarts_.begin_pass();
  batch_.expect_repeats();
  restarts_.unless_stale([&] { traversal_.open_root(cutoff()); });
}

void Walk::finish() {
  while (step()) {
    if (shortcut_table_ == nullptr) continue;
    choose_shortcuts();
    if (!is_out_of_patience()) continue;
    finish_regions();
    choose_shortcuts();
    if (!is_out_of_patience()) continue;
    // Rows at NaN may lie anywhere, and would come before all that have been found.
    if (!query_.nan_and_null_first) return;
    wants_only_nan_ = true;
  }
}

// After its dive, an ordered search opens the other nodes, so that it can take all regions in
// order. A range search has its limit from the start, and goes depth first.
bool Walk::step() {
  host_.check_cancel();
  const bool nodes_first = batch_.is_ordered() && !is_diving();
  if (traversal_.has_nodes() && (nodes_first || !traversal_.has_regions())) {
    restarts_.unless_stale([&] { traversal_.open_next_node(cutoff()); });
  } else if (traversal_.has_regions() || scheduler_.has_upcoming()) {
    visit_next_region();
  } else if (scheduler_.has_unfinished()) {
    finish_regions();
  } else if (restarts_.needs_another_pass()) {
    ++stats_.restarts;
    begin_pass();
  } else {
    return false;
  }
  return true;
}

// An ordered search first dives to the nearest regions, one at a time, to get a limit.
bool Walk::is_diving() const { return batch_.missing() > 0 && visits_ < kMaxDiveRegions; }

Cutoff Walk::cutoff() const {
  if (wants_only_nan_) return {-kInfinity};
  return {batch_.limit(), shortcuts_ != nullptr ? &shortcuts_->shares : nullptr};
}

void Walk::visit_next_region() {
  const std::optional<Subtree> region = scheduler_.next_region(traversal_, cutoff(), !is_diving());
  if (!region || restarts_.was_finished_earlier(region->page)) return;
  scheduler_.run([&](RegionSifter& sifter) { return begin_region(sifter, *region); },
                 [&](RegionSifter& sifter) { return advance_region(sifter); });
  if (is_diving()) finish_regions();
  if (query_.monitor != nullptr) report_progress();
}

bool Walk::begin_region(RegionSifter& sifter, const Subtree& region) {
  if (++visits_ == 1) unchecked_region_ = region;
  visited_rows_ += region.rows;
  bool has_rows = false;
  restarts_.unless_stale([&] {
    has_rows = sifter.sift_head(region, traversal_.ball_of(region), visits_, cutoff());
    if (!has_rows) restarts_.note_finished(region.page);
  });
  return has_rows;
}

bool Walk::advance_region(RegionSifter& sifter) {
  bool has_levels_left = false;
  restarts_.unless_stale([&] {
    has_levels_left = sifter.sift_deeper(cutoff(), filters_early());
    if (has_levels_left) return;
    Survivors& survivors = sifter.survivors();
    if (survivors.count > 0) shortlist_.measure(survivors, filter_);
    if (survivors.tested > 0) note_rejected(survivors);
    restarts_.note_finished(survivors.head);
  });
  return has_levels_left;
}

// An approximate walk needs to know how many of the rejected rows are near, and so sifts them too.
bool Walk::filters_early() const {
  return shortcut_table_ == nullptr &&
         (query_.only_rows == nullptr || passed_rows_ * kRowsPerPassToFilterEarly <= tested_rows_);
}

void Walk::note_rejected(const Survivors& survivors) {
  tested_rows_ += survivors.tested;
  passed_rows_ += survivors.tested - survivors.rejected.size();
  if (shortcut_table_ == nullptr) return;
  const size_t end = survivors.region.slots;
  for (size_t slot = 0; (slot = survivors.rejected.next(slot, end)) < end; ++slot)
    batch_.note_rejected(survivors.bound_of(slot), survivors.visit);
}

void Walk::finish_regions() {
  scheduler_.finish([&](RegionSifter& sifter) { return advance_region(sifter); });
}

// Shortcuts wait for a full batch, so that they never leave it short of rows. They also wait until
// all nodes are open, since only then are the regions in order and the filters' effect known.
void Walk::choose_shortcuts() {
  shortcuts_ = nullptr;
  if (batch_.rows_within_limit() >= kMaxRejectedRows) shortcut_table_ = nullptr;
  if (shortcut_table_ == nullptr || !batch_.is_full() || traversal_.has_nodes() ||
      restarts_.met_stale_page())
    return;
  const size_t rows = batch_.rows_within_limit();
  const ShortcutTable::Size* size = shortcut_table_->choose(
      static_cast<double>(rows) / traversal_.passing_share(), batch_.limit());
  if (size == nullptr) return;
  if (unchecked_region_ && !is_usual_query(size->usual_shares)) {
    shortcut_table_ = nullptr;
    return;
  }
  const bool is_at_edge = static_cast<double>(batch_.rejected_before_nearest()) >
                          kMaxShareRejectedFirst * static_cast<double>(rows);
  shortcuts_ = is_at_edge ? &size->edge_shortcuts : &size->shortcuts;
  stats_.approximate = true;
}

// Sifts the first region again, to see how many of its near rows the usual shares would keep.
bool Walk::is_usual_query(const Shortcuts::Shares& usual) {
  const Subtree region = *std::exchange(unchecked_region_, std::nullopt);
  bool is_usual = false;
  restarts_.unless_stale([&] {
    RegionSifter& sifter = scheduler_.idle_sifter();
    const auto near = static_cast<double>(sifter.count_within(region, {batch_.limit()}));
    const auto kept = static_cast<double>(sifter.count_within(region, {batch_.limit(), &usual}));
    is_usual = kept >= kLeastShareKept * near;
  });
  return is_usual;
}

bool Walk::is_out_of_patience() const {
  return shortcuts_ != nullptr && !wants_only_nan_ &&
         patience_used(visits_, batch_.last_fruitful_visit()) > shortcuts_->patience;
}

void Walk::report_progress() {
  stats_.rows_missing = batch_.missing();
  // An entry's count may be 0, since it leaves out the rows inserted since its last rewrite.
  const auto visited = static_cast<double>(visited_rows_ + 1);
  const auto waiting = static_cast<double>(traversal_.waiting_rows() + scheduler_.upcoming_rows());
  query_.monitor->on_progress(visited / (visited + waiting));
}

}  // namespace metricdb
