#include "tree/search/walk.h"

namespace metricdb {
namespace {

// A batch that so many regions have not filled is held back by a filter or a radius, or is large.
constexpr uint64_t kMaxDiveRegions = 8;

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

void Walk::start(RowFilter* filter, const Shortcuts& shortcuts) {
  ++stats_.walks;
  filter_ = filter;
  shortcuts_ = shortcuts;
  visits_ = visited_rows_ = 0;
  earlier_rejections_ = stats_.row_filter_rejections;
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
    if (!is_out_of_patience()) continue;
    finish_regions();
    if (!restarts_.met_stale_page() && is_out_of_patience()) return;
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

// Shortcuts wait for a full batch, so that they never leave it short of rows.
Cutoff Walk::cutoff() const {
  return {batch_.limit(), batch_.is_full() ? &shortcuts_.shares : nullptr};
}

void Walk::visit_next_region() {
  const std::optional<Subtree> region = scheduler_.next_region(traversal_, cutoff(), !is_diving());
  if (!region || restarts_.was_finished_earlier(region->page)) return;
  scheduler_.run([&](RegionSifter& sifter) { return begin_region(sifter, *region); },
                 [&](RegionSifter& sifter) { return advance_region(sifter); });
  if (is_diving()) finish_regions();
  // Among many rejected rows, the nearest that pass lie further out than shortcuts allow for.
  if (stats_.row_filter_rejections - earlier_rejections_ > query_.expected_rows) shortcuts_ = {};
  if (query_.monitor != nullptr) report_progress();
}

bool Walk::begin_region(RegionSifter& sifter, const Subtree& region) {
  ++visits_;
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
    has_levels_left = sifter.sift_deeper(cutoff());
    if (has_levels_left) return;
    Survivors& survivors = sifter.survivors();
    if (survivors.count > 0) shortlist_.measure(survivors, filter_);
    restarts_.note_finished(survivors.head);
  });
  return has_levels_left;
}

void Walk::finish_regions() {
  scheduler_.finish([&](RegionSifter& sifter) { return advance_region(sifter); });
}

bool Walk::is_out_of_patience() const {
  return shortcuts_.patience < kInfinity && batch_.is_full() &&
         patience_used(visits_, batch_.last_fruitful_visit()) > shortcuts_.patience;
}

void Walk::report_progress() {
  stats_.rows_missing = batch_.missing();
  // An entry's count may be 0, since it leaves out the rows inserted since its last rewrite.
  const auto visited = static_cast<double>(visited_rows_ + 1);
  const auto waiting = static_cast<double>(traversal_.waiting_rows() + scheduler_.upcoming_rows());
  query_.monitor->on_progress(visited / (visited + waiting));
}

}  // namespace metricdb
