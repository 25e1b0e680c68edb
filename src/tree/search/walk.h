// Walks a tree for one batch, nearest regions first. README.md argues why it neither misses nor
// repeats a row while the tree changes.
#pragma once

#include <boost/container/static_vector.hpp>

#include "tree/search/rank_queue.h"
#include "tree/search/region_search.h"

namespace metricdb {

class Walk {
 public:
  Walk(Searcher& searcher, Tree tree);

  void start();
  // Opens one node or visits one region. Returns false once nothing is left.
  bool step();
  // The whole of a walk, or as much as the shortcuts leave.
  void run();

 private:
  // An entry that has not been ruled out.
  struct Pending {
    PageRef child;
    View* view;
    uint32_t gap;  // between its position and the query's
    float bound;
    uint32_t rows;
    uint32_t ball;   // in balls_, whose first is empty
    uint8_t height;  // of the child; 0 for a region
    TagMatch tags;
  };

  void begin_pass();
  bool is_ruled_out(const Pending& pending);
  void visit_next_region();
  void visit(const Pending& region, uint64_t prefetched);
  void advance_regions(size_t count);
  void finish_regions();
  bool is_out_of_patience() const;
  void follow(const Pending& node);
  void open(PageRef ref, size_t height, std::optional<double> to_centre);
  template <class Action>
  void unless_stale(Action&& action);

  Searcher& searcher_;
  Tree tree_;
  Meta meta_;
  // They take turns, so that one region's pages arrive while the others are sifted.
  std::array<RegionSearch, 3> region_searches_;
  std::array<RegionSearch*, 3> turns_;  // the unfinished ones come first, oldest first
  size_t unfinished_ = 0;
  Vector<Pending> nodes_;  // a stack
  RankQueue<Pending> regions_;
  boost::container::static_vector<Pending, 16> next_regions_;  // whose heads are being fetched
  uint64_t prefetched_ = 0;  // where the prefetches of the first one's head end
  Vector<Ball> balls_;

  // For walking again after meeting a page that had been reused.
  Vector<PageRef> visited_;
  size_t visited_earlier_ = 0;  // that many are from earlier passes, and sorted
  Vector<PageRef> stale_;
  size_t stale_earlier_ = 0;
};

}  // namespace metricdb
