#include "tree/cluster/k_means.h"

#include <numeric>

#include "tree/cluster/codebook.h"
#include "tree/cluster/position.h"

namespace metricdb {
namespace {

// These three limit the time that k-means adds to a build.
constexpr int kRounds = 5;
// A point may move to this many parts, the nearest to the one that it started in.
constexpr size_t kChoices = 128;
// Another round is not worth its time once fewer than one point in so many wants to move.
constexpr size_t kPointsPerMove = 50;

class KMeans {
 public:
  KMeans(std::span<std::span<Point>> parts, double max_weight, Host& host)
      : parts_(parts),
        points_(parts.front().data(), parts.back().data() + parts.back().size()),
        max_weight_(max_weight),
        host_(host),
        width_(std::min(kChoices, parts.size())),
        homes_(host),
        centres_(parts.size(), host),
        weights_(parts.size(), host),
        prices_(parts.size(), host),
        choices_(host),
        moves_(host) {
    homes_.reserve(points_.size());
    for (uint32_t part = 0; part < parts.size(); ++part)
      homes_.insert(homes_.end(), parts[part].size(), part);
  }

  void run() {
    for (int round = 0; round < kRounds; ++round) {
      find_centres();
      if (round == 0) list_choices();
      move_to_cheapest();
      undo_overflows();
      if (moves_.size() * kPointsPerMove < points_.size()) break;
    }
    gather_parts();
  }

 private:
  struct Move {
    uint32_t to;
    uint32_t gain;
    uint32_t point;
    uint32_t from;
  };

  void find_centres() {
    Vector<MeanPosition> means(parts_.size(), host_);
    std::ranges::fill(weights_, 0);
    for (size_t at = 0; at < points_.size(); ++at) {
      means[homes_[at]].add(points_[at].position);
      weights_[homes_[at]] += points_[at].weight;
    }
    for (size_t part = 0; part < parts_.size(); ++part) {
      if (!means[part].empty()) centres_[part] = means[part].get();
    }
  }

  // Lists for each part the nearest parts, itself included: those that its points may move to.
  void list_choices() {
    Vector<uint32_t> gaps(parts_.size(), host_);
    Vector<uint32_t> order(parts_.size(), host_);
    for (uint32_t part = 0; part < parts_.size(); ++part) {
      host_.check_cancel();
      position_gaps(centres_[part], centres_.data(), sizeof(Position), gaps.size(), gaps.data());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order[0], order[part]);
      const auto end = order.begin() + static_cast<ptrdiff_t>(width_);
      std::nth_element(order.begin() + 1, end - 1, order.end(),
                       [&](uint32_t a, uint32_t b) { return gaps[a] < gaps[b]; });
      choices_.insert(choices_.end(), order.begin(), end);
    }
  }

  void move_to_cheapest() {
    moves_.clear();
    Vector<Position> centres(width_, host_);
    Vector<uint32_t> prices(width_, host_);
    Codebook codebook(host_);
    for (size_t part = 0; part < parts_.size(); ++part) {
      host_.check_cancel();
      const uint32_t* choices = &choices_[part * width_];
      for (size_t i = 0; i < width_; ++i) {
        centres[i] = centres_[choices[i]];
        prices[i] = prices_[choices[i]];
      }
      codebook.assign(span_of(centres), span_of(prices));
      for (const Point& point : parts_[part]) {
        const auto at = static_cast<uint32_t>(&point - points_.data());
        const uint32_t best = choices[codebook.nearest(point.position)];
        const uint32_t home = homes_[at];
        if (best == home) continue;
        const uint32_t gain = cost(point, home) - cost(point, best);
        if (gain == 0) continue;
        moves_.push_back({best, gain, at, home});
        put(at, best);
      }
    }
  }

  uint32_t cost(const Point& point, uint32_t part) const {
    return position_gap(point.position, centres_[part]) + prices_[part];
  }

  void put(size_t point, uint32_t part) {
    weights_[homes_[point]] -= points_[point].weight;
    weights_[part] += points_[point].weight;
    homes_[point] = part;
  }

  // Undoes the least useful moves into each overfull part, which may overfill their old parts in
  // turn. As in an auction, such a part's price then rises, so that fewer points choose it next.
  void undo_overflows() {
    std::ranges::sort(span_of(moves_), {},
                      [](const Move& move) { return uint64_t{move.to} << 32 | move.gain; });
    Vector<uint32_t> rises(parts_.size(), host_);
    for (bool has_undone = true; std::exchange(has_undone, false);) {
      host_.check_cancel();
      for (const Move& move : moves_) {
        if (weights_[move.to] <= max_weight_ || homes_[move.point] != move.to) continue;
        put(move.point, move.from);
        rises[move.to] = move.gain;
        has_undone = true;
      }
    }
    for (size_t part = 0; part < parts_.size(); ++part) {
      uint32_t& price = prices_[part];
      price = rises[part] > 0 ? std::min(price + rises[part] / 2, Codebook::kHighestPrice)
                              : price / 4 * 3;
    }
  }

  void gather_parts() {
    Vector<size_t> next(parts_.size() + 1, host_);
    for (const uint32_t home : homes_) ++next[home + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (size_t part = 0; part < parts_.size(); ++part)
      parts_[part] = points_.subspan(next[part], next[part + 1] - next[part]);
    for (size_t part = 0; part < parts_.size(); ++part) {
      const size_t end = parts_[part].data() - points_.data() + parts_[part].size();
      while (next[part] < end) {
        const size_t at = next[part];
        const size_t place = next[homes_[at]]++;
        std::swap(points_[at], points_[place]);
        std::swap(homes_[at], homes_[place]);
      }
    }
  }

  std::span<std::span<Point>> parts_;
  std::span<Point> points_;
  double max_weight_;
  Host& host_;
  size_t width_;
  Vector<uint32_t> homes_;  // each point's part
  Vector<Position> centres_;
  Vector<double> weights_;
  Vector<uint32_t> prices_;   // added to the gaps to a part that more points want than it holds
  Vector<uint32_t> choices_;  // width_ of them for each part
  Vector<Move> moves_;
};

}  // namespace

void refine_by_k_means(std::span<std::span<Point>> parts, double max_weight, Host& host) {
  if (parts.size() > 1) KMeans(parts, max_weight, host).run();
}

}  // namespace metricdb
