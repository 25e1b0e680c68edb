// Step 2 of a search: rules out rows of one region by their codes and filter columns.
//
// It works in stages: the head page, and then one deeper level at a time. Each stage prefetches
// what the next will read, and holds no page afterwards, so other work can be done in between.
#pragma once

#include <boost/container/static_vector.hpp>

#include "tree/search/traversal.h"

namespace metricdb {

// The rows of a region that have not been ruled out.
struct Survivors {
  explicit Survivors(Host& host) : states(kMaxGroups, kUninitialised, host) {}

  size_t groups() const { return groups_for(region.slots); }
  // A lower bound on the row's distance, once all levels have been applied.
  float bound_of(size_t slot) const {
    if (levels.empty()) return -kFloatInfinity;
    return std::max(-kFloatInfinity, states[slot / kGroupRows].bound[slot % kGroupRows]);
  }

  PageRef head;
  uint64_t visit = 0;  // the region's number in the order of the walk, from 1
  ModelQuery* model = nullptr;
  std::span<const uint8_t> levels;  // the model's
  Ball ball;
  RegionInfo region;
  SlotSet slots;
  size_t count = 0;
  Vector<GroupState> states;
  // By filter columns and Query::only_rows: how many rows were tested, and those that failed.
  size_t tested = 0;
  SlotSet rejected;
};

class RegionSifter {
 public:
  RegionSifter(const Index& index, const Query& query, Prefetcher& prefetcher, SearchStats& stats);

  // The first stage, where most regions end. Returns whether any row is left.
  bool sift_head(const Subtree& region, const Ball& ball, uint64_t visit, Cutoff cutoff);
  // Runs a further stage, and returns whether there is another. The filters are applied in the
  // first stage that `filters_early`, or else after the last level.
  bool sift_deeper(Cutoff cutoff, bool filters_early);

  // Runs all stages, and returns how many rows the levels leave, whether or not they pass filters.
  size_t count_within(const Subtree& region, Cutoff cutoff);

  Survivors& survivors() { return rows_; }

 private:
  void apply_filters();
  void plan_first_step();
  void plan_step();
  void sift_code_pages(Cutoff cutoff);
  void sift_tail(size_t row_page, Cutoff cutoff);
  void sift(size_t step, Cutoff cutoff, const uint8_t* codes, size_t groups, GroupMask* alive,
            GroupState* states);
  void credit_step(size_t step, size_t pruned);

  PageStore& store_;
  const Query& query_;
  Prefetcher& prefetcher_;
  SearchStats& stats_;

  Survivors rows_;
  bool needs_filtering_ = false;
  bool needs_tags_ = false;  // the region's entry does not decide the filter columns

  // The next level to apply to the code pages.
  struct {
    size_t step = 0;       // its place in the order applied; 0 until one is planned
    Vector<CodeRun> runs;  // its codes, where rows are left
    Prefetcher::Ticket ticket = 0;
  } next_;
  // Where each level starts, worked out only as far as the search gets.
  boost::container::static_vector<CodeCursor, kMaxLevels + 1> level_starts_;

  // Scratch space of sift_tail().
  struct {
    Vector<const uint8_t*> codes;
    ByteVector groups;
    Vector<GroupState> states;
  } tail_;
};

}  // namespace metricdb
