// Divides the rows of a build among spools that each fit in memory, keeping similar rows together.
//
// It cuts a sample in two repeatedly, and routes each row down the resulting binary tree. If every
// cut was between two cluster centres, k-means refines the parts and a row goes to the nearest
// centre.
#pragma once

#include "tree/cluster/codebook.h"
#include "tree/cluster/partition.h"

namespace metricdb {

class Router {
 public:
  // Chooses between `spools` and about twice as many spools, or fewer if the sample has too few
  // points. Spools with consecutive numbers tend to hold similar rows.
  Router(Partitioner& partitioner, std::span<Point> sample, size_t spools, Host& host);

  size_t spools() const { return spools_; }
  // The number of the spool for a row.
  size_t route(const Point& point) const;

 private:
  // One side of a cut: a spool, or a further cut.
  struct Child {
    bool is_spool;
    size_t number;  // of the spool, or an index into cuts_
  };
  struct Cut {
    Split split;
    std::array<Child, 2> sides;
  };

  // Builds the tree of cuts over `points`, and appends each leaf's points to `parts`.
  Child grow(Partitioner& partitioner, std::span<Point> points, size_t points_per_spool,
             Vector<std::span<Point>>& parts);

  size_t spools_ = 0;
  Vector<Cut> cuts_;
  Child root_{};
  std::optional<Codebook> centres_;  // if set, rows are routed by these and not by the cuts
};

}  // namespace metricdb
