#include "tree/build/router.h"

#include "tree/cluster/k_means.h"

namespace metricdb {

Router::Router(Partitioner& partitioner, std::span<Point> sample, size_t spools, Host& host)
    : forks_(host) {
  const size_t points_per_spool = std::max<size_t>(1, sample.size() / spools);
  Vector<std::span<Point>> parts(host);
  root_ = grow(partitioner, sample, points_per_spool, parts);
  spools_ = parts.size();
  const auto is_by_centres = [](const Fork& fork) { return fork.split.by == Split::By::kCentres; };
  if (!std::ranges::all_of(forks_, is_by_centres)) return;

  for (Point& point : sample) point.weight = 1 / static_cast<float>(points_per_spool);
  refine_by_k_means(span_of(parts), 1, host);
  Vector<Position> means(host);
  for (const std::span<Point> part : parts) {
    if (!part.empty()) means.push_back(mean_position(part));
  }
  Codebook centres(host);
  centres.assign(span_of(means), {});

  // Only cuts can divide points that have one position.
  Vector<size_t> counts(spools_, host);
  for (const Point& point : sample) ++counts[centres.nearest(point.position)];
  if (std::ranges::max(counts) <= std::min(4 * points_per_spool, sample.size() * 3 / 4))
    centres_ = std::move(centres);
}

size_t Router::route(const Point& point) const {
  if (centres_) return centres_->nearest(point.position);
  Branch branch = root_;
  while (!branch.is_spool) {
    const Fork& fork = forks_[branch.number];
    branch = fork.sides[fork.split.is_first(point) ? 0 : 1];
  }
  return branch.number;
}

Router::Branch Router::grow(Partitioner& partitioner, std::span<Point> points,
                            size_t points_per_spool, Vector<std::span<Point>>& parts) {
  if (points.size() <= points_per_spool) {
    parts.push_back(points);
    return {true, parts.size() - 1};
  }
  Fork fork{};
  const size_t first = partitioner.cut(points, SIZE_MAX, fork.split);
  fork.sides[0] = grow(partitioner, points.first(first), points_per_spool, parts);
  fork.sides[1] = grow(partitioner, points.subspan(first), points_per_spool, parts);
  forks_.push_back(fork);
  return {false, forks_.size() - 1};
}

}  // namespace metricdb
