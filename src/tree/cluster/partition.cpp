#include "tree/cluster/partition.h"

#include <algorithm>
#include <cmath>

#include "tree/cluster/k_means.h"
#include "tree/cluster/position.h"

namespace metricdb {
namespace {

// The direction of a cut is chosen from this many evenly spaced points, in so many rounds of
// 2-means.
constexpr size_t kSamplePoints = 256;
constexpr int kRounds = 4;

// A set that becomes more parts than this is cut where the data suggests, which wastes at most half
// a part. Otherwise the cut is moved so that both sides fill whole parts. Without that, the regions
// of a million hashes were 64% full.
constexpr size_t kFewParts = 12;
// Each side gets at least one point in so many, so that recursion is shallow whatever the data.
constexpr size_t kLeastShare = 24;
// The sizes, in parts, of the sets that k-means refines. On fewer it would undo the even split of a
// full region. On more it is slow, since it compares all centres with each other.
constexpr double kMinRefinedParts = 4;
constexpr double kMaxRefinedParts = 4096;

// A point's score is its place along the direction of the cut, followed by 32 bits that break ties.
constexpr int kTieBits = 32;
constexpr uint64_t kMidway = uint64_t{1}
                             << 23;  // added to a difference of gaps to keep it positive

uint64_t score_of(uint64_t place, const Point& point) {
  // An odd multiplier keeps items distinct, and unrelated to their order.
  return place << kTieBits | static_cast<uint32_t>(point.item * 0x9e3779b1U);
}

// Evenly spaced points of a set.
struct SpacedPoints {
  explicit SpacedPoints(std::span<const Point> points)
      : first(points.data()),
        step((points.size() + kSamplePoints - 1) / kSamplePoints),
        count((points.size() + step - 1) / step) {}

  const Position& operator[](size_t at) const { return first[at * step].position; }

  void gaps_from(const Position& from, uint32_t* gaps) const {
    position_gaps(from, &first->position, step * sizeof(Point), count, gaps);
  }

  const Point* first;
  size_t step;
  size_t count;
};

std::array<Position, 2> two_means(const SpacedPoints& sample) {
  std::array<std::array<uint32_t, kSamplePoints>, 2> gaps;
  // Seeds are far apart but not the furthest, which would be outliers.
  const auto far_from = [&](const Position& from) {
    sample.gaps_from(from, gaps[0].data());
    std::copy_n(gaps[0].begin(), sample.count, gaps[1].begin());
    auto* const rank = &gaps[1][sample.count * 7 / 8];
    std::nth_element(gaps[1].begin(), rank, gaps[1].begin() + sample.count);
    return sample[std::ranges::find(gaps[0], *rank) - gaps[0].begin()];
  };
  std::array<Position, 2> centres{far_from(sample[0])};
  centres[1] = far_from(centres[0]);
  for (int round = 0; round < kRounds; ++round) {
    std::array<MeanPosition, 2> means;
    for (size_t side = 0; side < 2; ++side) sample.gaps_from(centres[side], gaps[side].data());
    for (size_t at = 0; at < sample.count; ++at) {
      means[gaps[0][at] < gaps[1][at] ? 0 : 1].add(sample[at]);
    }
    const std::array moved{means[0].get(), means[1].get()};
    if (means[0].empty() || means[1].empty() || moved == centres) break;
    centres = moved;
  }
  return centres;
}

// Returns the coordinate that varies most, and the least whole value above its mean.
std::pair<size_t, uint64_t> widest_axis(const SpacedPoints& sample) {
  std::array<uint32_t, sizeof(Position)> sums{};
  std::array<uint32_t, sizeof(Position)> squares{};
  for (size_t at = 0; at < sample.count; ++at) {
    for (size_t axis = 0; axis < sums.size(); ++axis) {
      const uint16_t value = sample[at][axis];
      sums[axis] += value;
      squares[axis] += static_cast<uint16_t>(value * value);
    }
  }
  const auto spread = [&](size_t axis) {
    return squares[axis] * sample.count - uint64_t{sums[axis]} * sums[axis];
  };
  size_t widest = 0;
  for (size_t axis = 1; axis < sums.size(); ++axis) {
    if (spread(axis) > spread(widest)) widest = axis;
  }
  return {widest, sums[widest] / sample.count + 1};
}

// Rounds `value` to a multiple of `unit`, between 1 and units - 1 times.
size_t nearest_multiple(size_t value, double unit, size_t units) {
  const double count = std::round(static_cast<double>(value) / unit);
  return std::lround(std::clamp(count, 1.0, static_cast<double>(units - 1)) * unit);
}

}  // namespace

Position mean_position(std::span<const Point> points) {
  MeanPosition mean;
  for (const Point& point : points) mean.add(point.position);
  return mean.get();
}

uint64_t Split::score(const Point& point) const {
  switch (by) {
    case By::kTag:
      return load<Tag>(point.tags + coordinate * sizeof(Tag));
    case By::kAxis:
      return score_of(point.position[coordinate], point);
    case By::kCentres:
      break;
  }
  std::array<uint32_t, 2> gaps{};
  position_gaps(point.position, centres.data(), sizeof(Position), 2, gaps.data());
  return score_of(kMidway + gaps[0] - gaps[1], point);
}

Partitioner::Partitioner(SplitRule rule, TagColumns grouping, Host& host)
    : rule_(rule), grouping_(grouping), host_(host), scores_(host), ranked_(host) {}

Vector<std::span<Point>> Partitioner::divide(std::span<Point> points, double fill) {
  Vector<std::span<Point>> parts(host_);
  if (!points.empty()) divide_into(points, fill, rule_ == SplitRule::kTwoMeans, parts);
  return parts;
}

void Partitioner::divide_into(std::span<Point> points, double fill, bool may_refine,
                              Vector<std::span<Point>>& parts) {
  host_.check_cancel();
  double weight = 0;
  for (const Point& point : points) weight += point.weight;
  if (weight <= 1 || points.size() == 1) {
    parts.push_back(points);
    return;
  }
  Split split;
  const size_t first = cut(points, static_cast<size_t>(std::ceil(weight / fill)), split);
  // After a cut by position, all the points have the same filter values.
  const bool refines = may_refine && split.by != Split::By::kTag && weight >= kMinRefinedParts &&
                       weight <= kMaxRefinedParts;
  const size_t earlier = parts.size();
  divide_into(points.first(first), fill, may_refine && !refines, parts);
  divide_into(points.subspan(first), fill, may_refine && !refines, parts);
  if (!refines) return;
  refine_by_k_means(span_of(parts).subspan(earlier), fill, host_);
  parts.erase(std::remove_if(parts.begin() + static_cast<ptrdiff_t>(earlier), parts.end(),
                             std::ranges::empty),
              parts.end());
}

void Partitioner::arrange_groups(std::span<Point> points) {
  const size_t groups = (points.size() + kGroupRows - 1) / kGroupRows;
  if (groups < 2) return;
  Split split;
  const size_t natural = find_direction(points, SplitRule::kTwoMeans, split);
  split.threshold = score_of_rank(nearest_multiple(natural, kGroupRows, groups));
  const size_t first = move_first_side(points, split);
  arrange_groups(points.first(first));
  arrange_groups(points.subspan(first));
}

size_t Partitioner::cut(std::span<Point> points, size_t parts, Split& split) {
  const size_t count = points.size();
  if (!try_cut_by_tag(points, split)) {
    size_t first = find_direction(points, rule_, split);
    const size_t least = std::max<size_t>(1, count / kLeastShare);
    if (first == 0 || first == count) first = count / 2;
    // This loosens the box of one side a little, but fuller regions gain more.
    if (parts <= kFewParts) {
      first =
          nearest_multiple(first, static_cast<double>(count) / static_cast<double>(parts), parts);
    }
    split.threshold = score_of_rank(std::clamp(first, least, count - least));
  }
  return move_first_side(points, split);
}

// Cuts beside the median value of the first column that varies, so that no value is on both sides.
bool Partitioner::try_cut_by_tag(std::span<Point> points, Split& split) {
  for (size_t column = 0; column < grouping_.size(); ++column) {
    if (!grouping_[column]) continue;
    split = {.by = Split::By::kTag, .coordinate = column};
    score_all(points, split);
    const uint64_t median = score_of_rank(points.size() / 2);
    size_t below = 0;
    size_t above = 0;
    for (const uint64_t score : scores_) {
      below += score < median ? 1 : 0;
      above += score > median ? 1 : 0;
    }
    if (below + above == 0) continue;
    split.threshold = below >= above ? median : median + 1;
    return true;
  }
  return false;
}

size_t Partitioner::find_direction(std::span<const Point> points, SplitRule rule, Split& split) {
  uint64_t border = kMidway;
  if (rule == SplitRule::kOneAxis) {
    split.by = Split::By::kAxis;
    std::tie(split.coordinate, border) = widest_axis(SpacedPoints(points));
  } else {
    split.by = Split::By::kCentres;
    split.centres = two_means(SpacedPoints(points));
  }
  score_all(points, split);
  return std::count_if(scores_.begin(), scores_.end(),
                       [&](uint64_t score) { return score >> kTieBits < border; });
}

void Partitioner::score_all(std::span<const Point> points, const Split& split) {
  scores_.resize(points.size(), kUninitialised);
  for (size_t at = 0; at < points.size(); ++at) scores_[at] = split.score(points[at]);
}

uint64_t Partitioner::score_of_rank(size_t rank) {
  ranked_ = scores_;
  const std::span<uint64_t> ranked = span_of(ranked_);
  std::ranges::nth_element(ranked, ranked.begin() + static_cast<ptrdiff_t>(rank));
  return ranked[rank];
}

size_t Partitioner::move_first_side(std::span<Point> points, const Split& split) {
  size_t front = 0;
  size_t back = points.size();
  while (true) {
    while (front < back && scores_[front] < split.threshold) ++front;
    while (front < back && scores_[back - 1] >= split.threshold) --back;
    if (front == back) return front;
    std::swap(points[front++], points[--back]);
  }
}

}  // namespace metricdb
