// Step 1 of a search: chooses regions. It goes down the tree, rules out subtrees by their entries,
// and gives out the remaining regions, those nearest to the query's position first.
#pragma once

#include "tree/search/prepared_query.h"
#include "tree/search/rank_queue.h"

namespace metricdb {

// A node or a region that its entry has not ruled out.
struct Subtree {
  PageRef page;
  ModelQuery* model;
  uint32_t gap;    // between its position and the query's
  float bound;     // from its box
  uint32_t rows;   // as of its last rewrite
  uint32_t ball;   // see Traversal::ball_of()
  uint8_t height;  // 0 for a region
  TagMatch tags;
};

class Traversal {
 public:
  Traversal(const Index& index, Tree tree, std::span<const TagFilter> filters, PreparedQuery& query,
            Prefetcher& prefetcher, SearchStats& stats);

  // These two may throw StalePage. That loses the one node, and the traversal can go on.
  void open_root(Cutoff cutoff);
  // Depth first, the nearest child first.
  void open_next_node(Cutoff cutoff);

  bool has_nodes() const { return !nodes_.empty(); }
  bool has_regions() const { return !regions_.empty(); }
  // The nearest region of the nodes opened so far.
  std::optional<Subtree> next_region(Cutoff cutoff);

  // Tests a subtree's box again, since the limit may have fallen.
  bool rules_out(const Subtree& subtree, Cutoff cutoff);
  // Has no centre if the entry had none.
  const Ball& ball_of(const Subtree& subtree) const { return balls_[subtree.ball]; }

  // Beneath the nodes and in the regions that are waiting.
  uint64_t waiting_rows() const { return waiting_rows_; }
  // The share of all rows that filter columns have not ruled out by their entries.
  double passing_share() const;
  size_t memory_bytes() const;

 private:
  void open(PageRef ref, size_t height, std::optional<double> to_centre, double limit);
  void add(const Subtree& subtree);

  const Index& index_;
  Tree tree_;
  std::span<const TagFilter> filters_;
  PreparedQuery& query_;
  Prefetcher& prefetcher_;
  SearchStats& stats_;

  Meta meta_;
  Vector<Subtree> nodes_;  // a stack
  RankQueue<Subtree> regions_;
  Vector<Ball> balls_;  // kept apart, since most sketches have none; the first is empty
  uint64_t waiting_rows_ = 0;
  uint64_t all_rows_ = 0;
  uint64_t filtered_rows_ = 0;
};

}  // namespace metricdb
