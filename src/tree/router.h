// A tree of cuts, made on a sample, that sends each row of a build to one of several piles.
#pragma once

#include "tree/partition.h"

namespace metricdb {

class Router {
 public:
  // Makes at least `piles` piles, if the sample has that many points, and at most about twice that.
  Router(Partitioner& partitioner, std::span<Point> sample, size_t piles, Host& host)
      : forks_(host) {
    root_ = grow(partitioner, sample, std::max<size_t>(1, sample.size() / piles));
  }

  size_t piles() const { return next_pile_; }

  size_t route(const Point& point) const {
    Branch branch = root_;
    while (!branch.is_pile) {
      const Fork& fork = forks_[branch.number];
      branch = fork.sides[fork.split.is_first(point) ? 0 : 1];
    }
    return branch.number;
  }

 private:
  struct Branch {
    bool is_pile;
    size_t number;
  };
  struct Fork {
    Split split;
    std::array<Branch, 2> sides;
  };

  Branch grow(Partitioner& partitioner, std::span<Point> points, size_t points_per_pile) {
    if (points.size() <= points_per_pile) return {true, next_pile_++};
    Fork fork{};
    const size_t first = partitioner.cut(points, SIZE_MAX, fork.split);
    fork.sides[0] = grow(partitioner, points.first(first), points_per_pile);
    fork.sides[1] = grow(partitioner, points.subspan(first), points_per_pile);
    forks_.push_back(fork);
    return {false, forks_.size() - 1};
  }

  Vector<Fork> forks_;
  Branch root_{};
  size_t next_pile_ = 0;
};

}  // namespace metricdb
