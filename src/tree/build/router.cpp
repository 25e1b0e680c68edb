#include "tree/build/router.h"

#include "tree/cluster/k_means.h"

namespace metricdb {

// Routing by centres is given up if it makes a spool this many times its intended size. Chosen, not
// measured.
constexpr size_t kMaxImbalance = 4;

Router::Router(Partitioner& partitioner, std::span<Point> sample, size_t spools, Host& host)
    : cuts_(host) {
  const size_t points_per_spool = std::max<size_t>(1, sample.size() / spools);
  Vector<std::span<Point>> parts(host);
  root_ = grow(partitioner, sample, points_per_spool, parts);
  spools_ = parts.size();
  const auto is_by_centres = [](const Cut& cut) { return cut.split.by == Split::By::kCentres; };
  if (!std::ranges::all_of(cuts_, is_by_centres)) return;

  for (Point& point : sample) point.weight = 1 / static_cast<float>(points_per_spool);
  refine_by_k_means(span_of(parts), 1, host);
  Vector<Position> means(host);
  for (const std::span<Point> part : parts) {
    if (!part.empty()) means.push_back(mean_position(part));
  }
  Codebook centres(host);
  centres.assign(span_of(means), {});

  // Points with equal positions all go to one centre, so a spool might never get small enough. Cuts
  // can separate them, and stay in use if the centres divide the sample too unevenly.
  Vector<size_t> counts(spools_, host);
  for (const Point& point : sample) ++counts[centres.nearest(point.position)];
  if (std::ranges::max(counts) <= std::min(kMaxImbalance * points_per_spool, sample.size() * 3 / 4))
    centres_ = std::move(centres);
}

size_t Router::route(const Point& point) const {
  if (centres_) return centres_->nearest(point.position);
  Child child = root_;
  while (!child.is_spool) {
    const Cut& cut = cuts_[child.number];
    child = cut.sides[cut.split.is_first(point) ? 0 : 1];
  }
  return child.number;
}

Router::Child Router::grow(Partitioner& partitioner, std::span<Point> points,
                           size_t points_per_spool, Vector<std::span<Point>>& parts) {
  if (points.size() <= points_per_spool) {
    parts.push_back(points);
    return {true, parts.size() - 1};
  }
  Cut cut{};
  const size_t first = partitioner.cut(points, SIZE_MAX, cut.split);
  cut.sides[0] = grow(partitioner, points.first(first), points_per_spool, parts);
  cut.sides[1] = grow(partitioner, points.subspan(first), points_per_spool, parts);
  cuts_.push_back(cut);
  return {false, cuts_.size() - 1};
}

}  // namespace metricdb
