#include "tree/search/traversal.h"

#include "tree/cluster/position.h"

namespace metricdb {
namespace {

// The M-tree's test that needs no distance call: from the query's distance to the parent's centre.
bool is_beyond(const Ball& ball, const Triangle& triangle, double to_parent, double limit) {
  if (!ball.to_parent.known()) return false;
  const double nearest =
      triangle.lower(to_parent, to_parent, ball.to_parent.low, ball.to_parent.high());
  return triangle.lower(nearest, kInfinity, 0, ball.radius) > limit;
}

}  // namespace

Traversal::Traversal(const Index& index, Tree tree, std::span<const TagFilter> filters,
                     PreparedQuery& query, Prefetcher& prefetcher, SearchStats& stats)
    : index_(index),
      tree_(tree),
      filters_(filters),
      query_(query),
      prefetcher_(prefetcher),
      stats_(stats),
      nodes_(index.host),
      regions_(index.host),
      balls_(index.host) {}

void Traversal::open_root(Cutoff cutoff) {
  nodes_.clear();
  regions_.clear();
  balls_.assign(1, Ball{});
  waiting_rows_ = all_rows_ = filtered_rows_ = 0;
  meta_ = index_.meta();
  if (!meta_.roots[tree_]) return;
  // The shape changes only once every row is dead, so such keys are newer than the scan.
  const std::optional<Bytes>& key = query_.key();
  if (key && index_.metric.query_shape(*key) != meta_.shape) return;
  open(meta_.roots[tree_], 0, std::nullopt, cutoff.limit);
}

void Traversal::open_next_node(Cutoff cutoff) {
  const Subtree node = nodes_.back();
  nodes_.pop_back();
  waiting_rows_ -= node.rows;
  if (has_nodes()) prefetcher_.node(nodes_.back().page);
  if (rules_out(node, cutoff)) return;
  std::optional<double> to_centre;
  if (ball_of(node).centre) {
    to_centre = query_.enter_ball(ball_of(node), *node.model->triangle, cutoff.limit, node.rows);
    if (!to_centre) return;
  }
  open(node.page, node.height, to_centre, cutoff.limit);
}

std::optional<Subtree> Traversal::next_region(Cutoff cutoff) {
  while (has_regions()) {
    const Subtree region = regions_.pop();
    waiting_rows_ -= region.rows;
    if (!rules_out(region, cutoff)) return region;
  }
  return std::nullopt;
}

bool Traversal::rules_out(const Subtree& subtree, Cutoff cutoff) {
  if (!(subtree.bound > cutoff.at_step(0))) return false;
  stats_.pruned_by_box += subtree.rows;
  return true;
}

void Traversal::open(PageRef ref, size_t height, std::optional<double> to_centre, double limit) {
  const size_t columns = index_.tag_columns;
  const size_t stride = NodePage::stride(columns);
  // A copy, because a model may have to be read and a sieve made.
  const auto node = read_page<NodePage>(index_.store, ref);
  node.check(height, columns);

  std::array<float, kMaxFanOut> bounds;
  std::array<uint32_t, kMaxFanOut> gaps{};
  bounds.fill(-kFloatInfinity);
  const size_t nodes_before = nodes_.size();
  ModelQuery* model = nullptr;
  for (size_t at = 0; at < node.count; ++at) {
    const Entry& entry = node.entry(at, columns);
    // Consecutive entries of one model are bounded together.
    if (model == nullptr || model->model != entry.model) {
      model = &query_.for_model(meta_, entry.model);
      size_t run = 1;
      while (at + run < node.count && node.entry(at + run, columns).model == entry.model) ++run;
      if (model->sieve) {
        model->sieve->bound_boxes(entry.box.data(), stride, run, &bounds[at]);
        position_gaps(model->position, &entry.position, stride, run, &gaps[at]);
      }
    }

    const TagMatch tags = filters_.empty() ? TagMatch::kAll : match_entry(filters_, entry);
    const bool has_ball = entry.ball.centre && model->triangle != nullptr;
    if (height == 0) all_rows_ += entry.rows;
    if (tags == TagMatch::kNone) {
      filtered_rows_ += entry.rows;
      stats_.pruned_by_filter += entry.rows;
    } else if (bounds[at] > limit) {
      stats_.pruned_by_box += entry.rows;
    } else if (has_ball && to_centre &&
               is_beyond(entry.ball, *model->triangle, *to_centre, limit)) {
      stats_.pruned_by_parent_distance += entry.rows;
    } else {
      if (has_ball) balls_.push_back(entry.ball);
      add({.page = entry.child,
           .model = model,
           .gap = gaps[at],
           .bound = bounds[at],
           .rows = entry.rows,
           .ball = has_ball ? static_cast<uint32_t>(balls_.size() - 1) : 0,
           .height = static_cast<uint8_t>(node.height - 1),
           .tags = tags});
    }
  }
  std::ranges::sort(span_of(nodes_).subspan(nodes_before), std::greater{}, &Subtree::gap);
}

void Traversal::add(const Subtree& subtree) {
  waiting_rows_ += subtree.rows;
  subtree.height == 0 ? regions_.push(subtree.gap, subtree) : nodes_.push_back(subtree);
}

double Traversal::passing_share() const {
  // An entry's count may be older than those beneath it.
  if (filtered_rows_ >= all_rows_) return filtered_rows_ == 0 ? 1 : 0;
  return 1 - static_cast<double>(filtered_rows_) / static_cast<double>(all_rows_);
}

size_t Traversal::memory_bytes() const {
  return nodes_.capacity() * sizeof(Subtree) + regions_.memory_bytes() +
         balls_.capacity() * sizeof(Ball);
}

}  // namespace metricdb
