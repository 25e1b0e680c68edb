// Sends each row of a build to one of several spools, which are chosen on a sample.
#pragma once

#include "tree/cluster/codebook.h"
#include "tree/cluster/partition.h"

namespace metricdb {

class Router {
 public:
  // Makes at least `spools` spools, if the sample has that many points, and at most about twice
  // that. Neighbouring spools tend to have neighbouring numbers.
  Router(Partitioner& partitioner, std::span<Point> sample, size_t spools, Host& host);

  size_t spools() const { return spools_; }
  size_t route(const Point& point) const;

 private:
  struct Branch {
    bool is_spool;
    size_t number;
  };
  struct Fork {
    Split split;
    std::array<Branch, 2> sides;
  };

  Branch grow(Partitioner& partitioner, std::span<Point> points, size_t points_per_spool,
              Vector<std::span<Point>>& parts);

  size_t spools_ = 0;
  Vector<Fork> forks_;  // a tree of cuts
  Branch root_{};
  std::optional<Codebook> centres_;  // used in place of the cuts
};

}  // namespace metricdb
