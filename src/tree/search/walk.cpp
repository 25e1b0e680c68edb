#include "tree/search/walk.h"

#include "tree/cluster/position.h"

namespace metricdb {

Walk::Walk(Searcher& searcher, Tree tree)
    : searcher_(searcher),
      tree_(tree),
      region_searches_{RegionSearch(searcher), RegionSearch(searcher), RegionSearch(searcher)},
      turns_{region_searches_.data(), &region_searches_[1], &region_searches_[2]},
      nodes_(searcher.index.host),
      regions_(searcher.index.host),
      balls_(searcher.index.host),
      visited_(searcher.index.host),
      stale_(searcher.index.host) {}

void Walk::start() {
  visited_.clear();
  stale_.clear();
  nodes_.clear();
  regions_.clear();
  next_regions_.clear();
  begin_pass();
}

void Walk::run() {
  start();
  while (step()) {
    if (!is_out_of_patience()) continue;
    finish_regions();
    if (stale_.empty() && is_out_of_patience()) return;
  }
}

bool Walk::is_out_of_patience() const {
  const double patience = searcher_.shortcuts.patience;
  return patience < kInfinity && searcher_.batch.patience_used(searcher_.visits) > patience;
}

void Walk::begin_pass() {
  std::ranges::sort(span_of(visited_));
  visited_earlier_ = visited_.size();
  stale_earlier_ = stale_.size();
  balls_.assign(1, Ball{});
  searcher_.batch.expect_repeats();
  meta_ = searcher_.index.meta();
  if (!meta_.roots[tree_]) return;
  // The shape changes only once the index is empty, so such keys are newer than the scan.
  const std::optional<Bytes>& key = searcher_.query.key;
  if (searcher_.measures() && key && searcher_.index.metric.query_shape(*key) != meta_.shape)
    return;
  unless_stale([&] { open(meta_.roots[tree_], 0, std::nullopt); });
}

template <class Action>
void Walk::unless_stale(Action&& action) {
  try {
    action();
  } catch (const StalePage& stale) {
    // A page is unlinked before it is reused, so only damage leads a later pass to it again.
    if (std::ranges::count(span_of(stale_).first(stale_earlier_), stale.ref) > 0) throw;
    stale_.push_back(stale.ref);
  }
}

bool Walk::step() {
  searcher_.index.host.check_cancel();
  // An ordered search dives to the nearest regions for a limit, and then opens the other nodes, so
  // that it can take all regions in order. A range search has its limit, and goes depth first.
  const Batch& batch = searcher_.batch;
  const bool nodes_first = batch.is_ordered() && batch.missing() == 0;
  if (!nodes_.empty() && (nodes_first || regions_.empty())) {
    const Pending node = nodes_.back();
    nodes_.pop_back();
    if (!nodes_.empty()) searcher_.index.store.prefetch(nodes_.back().child.block, 0, kPageBytes);
    unless_stale([&] { follow(node); });
  } else if (!regions_.empty() || !next_regions_.empty()) {
    unless_stale([&] { visit_next_region(); });
  } else if (unfinished_ > 0) {
    finish_regions();
  } else if (stale_.size() > stale_earlier_) {
    ++searcher_.stats.restarts;
    begin_pass();
  } else {
    return false;
  }
  return true;
}

bool Walk::is_ruled_out(const Pending& pending) {
  if (!(pending.bound > searcher_.limit_at(0))) return false;
  searcher_.stats.pruned_by_box += pending.rows;
  return true;
}

// A visit mostly waits for memory, so the next ones' pages are fetched meanwhile. A search that has
// no limit yet does not look ahead, since it is about to find nearer regions than those.
void Walk::visit_next_region() {
  PageStore& store = searcher_.index.store;
  const size_t ahead = searcher_.batch.missing() > 0 ? 1 : next_regions_.capacity();
  if (next_regions_.size() <= 2) {
    // In bursts, so that the waits overlap.
    const size_t announced = next_regions_.size();
    while (next_regions_.size() < ahead && !regions_.empty()) {
      const Pending region = regions_.pop();
      if (!is_ruled_out(region)) next_regions_.push_back(region);
    }
    for (const Pending& region :
         std::span(next_regions_.data(), next_regions_.size()).subspan(announced))
      store.announce(region.child.block);
  }
  if (next_regions_.empty()) return;
  const Pending region = next_regions_.front();
  next_regions_.erase(next_regions_.begin());
  if (!next_regions_.empty()) {
    const Pending& next = next_regions_.front();
    if (const uint8_t* head = store.guess_address(next.child.block))
      searcher_.prefetches.add(head, std::min(kPageBytes, next.view->layout.head_bytes(next.rows)));
  }
  visit(region, std::exchange(prefetched_, searcher_.prefetches.end()));
}

void Walk::visit(const Pending& region, uint64_t prefetched) {
  if (is_ruled_out(region) ||
      std::ranges::binary_search(span_of(visited_).first(visited_earlier_), region.child)) {
    return;
  }
  const size_t earlier = unfinished_;
  if (turns_[earlier]->begin(region.child, *region.view, region.tags, balls_[region.ball],
                             prefetched)) {
    ++unfinished_;
  } else {
    visited_.push_back(region.child);
  }
  advance_regions(earlier);
  while (unfinished_ == turns_.size()) advance_regions(unfinished_);
  // The first regions set the limit, and the next should not go without it.
  if (searcher_.batch.missing() > 0) finish_regions();
}

// The oldest `count` each run one stage.
void Walk::advance_regions(size_t count) {
  for (size_t at = 0; count > 0; --count) {
    RegionSearch& search = *turns_[at];
    bool goes_on = false;
    unless_stale([&] {
      goes_on = search.advance();
      if (!goes_on) visited_.push_back(search.head());
    });
    if (goes_on) {
      ++at;
      continue;
    }
    --unfinished_;
    for (size_t later = at; later < unfinished_; ++later)
      std::swap(turns_[later], turns_[later + 1]);
  }
}

void Walk::finish_regions() {
  while (unfinished_ > 0) advance_regions(unfinished_);
}

void Walk::follow(const Pending& node) {
  if (is_ruled_out(node)) return;
  std::optional<double> to_centre;
  if (node.ball != 0) {
    to_centre = searcher_.enter(balls_[node.ball], *node.view->triangle, node.rows);
    if (!to_centre) return;
  }
  open(node.child, node.height, to_centre);
}

void Walk::open(PageRef ref, size_t height, std::optional<double> to_centre) {
  const size_t columns = searcher_.index.filter_columns;
  const size_t stride = NodePage::stride(columns);
  SearchStats& stats = searcher_.stats;
  const double limit = searcher_.batch.limit();
  // A copy, because a model may have to be read and a sieve made.
  const auto node = read_page<NodePage>(searcher_.index.store, ref);
  node.check(height, columns);

  std::array<float, kMaxFanOut> bounds;
  std::array<uint32_t, kMaxFanOut> gaps{};
  bounds.fill(-kFloatInfinity);
  const size_t nodes_before = nodes_.size();
  View* view = nullptr;
  for (size_t at = 0; at < node.count; ++at) {
    const Entry& entry = node.entry(at, columns);
    if (view == nullptr || view->model != entry.model) {
      view = &searcher_.view(meta_, entry.model);
      size_t run = 1;
      while (at + run < node.count && node.entry(at + run, columns).model == entry.model) ++run;
      if (view->sieve) {
        view->sieve->bound_boxes(entry.box.data(), stride, run, &bounds[at]);
        position_gaps(view->position, &entry.position, stride, run, &gaps[at]);
      }
    }

    const TagMatch tags = searcher_.match(entry);
    if (tags == TagMatch::kNone) {
      stats.pruned_by_filter += entry.rows;
      continue;
    }
    if (bounds[at] > limit) {
      stats.pruned_by_box += entry.rows;
      continue;
    }
    const Ball& ball = entry.ball;
    const bool has_ball = ball.centre && view->triangle != nullptr;
    if (has_ball && to_centre && ball.to_parent.known()) {
      const Triangle& triangle = *view->triangle;
      const double nearest =
          triangle.lower(*to_centre, *to_centre, ball.to_parent.low, ball.to_parent.high());
      if (triangle.lower(nearest, kInfinity, 0, ball.radius) > limit) {
        stats.pruned_by_parent_distance += entry.rows;
        continue;
      }
    }
    if (has_ball) balls_.push_back(ball);

    const Pending pending{.child = entry.child,
                          .view = view,
                          .gap = gaps[at],
                          .bound = bounds[at],
                          .rows = entry.rows,
                          .ball = has_ball ? static_cast<uint32_t>(balls_.size() - 1) : 0,
                          .height = static_cast<uint8_t>(node.height - 1),
                          .tags = tags};
    node.height == 1 ? regions_.push(pending.gap, pending) : nodes_.push_back(pending);
  }
  std::ranges::sort(span_of(nodes_).subspan(nodes_before), std::greater{}, &Pending::gap);
}

}  // namespace metricdb
