// Sends each row of a build to one of several piles, which are chosen on a sample.
#pragma once

#include "tree/cluster/codebook.h"
#include "tree/cluster/partition.h"

namespace metricdb {

class Router {
 public:
  // Makes at least `piles` piles, if the sample has that many points, and at most about twice that.
  // Neighbouring piles tend to have neighbouring numbers.
  Router(Partitioner& partitioner, std::span<Point> sample, size_t piles, Host& host);

  size_t piles() const { return piles_; }
  size_t route(const Point& point) const;

 private:
  struct Branch {
    bool is_pile;
    size_t number;
  };
  struct Fork {
    Split split;
    std::array<Branch, 2> sides;
  };

  Branch grow(Partitioner& partitioner, std::span<Point> points, size_t points_per_pile,
              Vector<std::span<Point>>& parts);

  size_t piles_ = 0;
  Vector<Fork> forks_;  // a tree of cuts
  Branch root_{};
  std::optional<Codebook> centres_;  // used in place of the cuts
};

}  // namespace metricdb
