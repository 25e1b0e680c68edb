// Searches one region in stages: its head, each deeper level, and the keys that are left. A stage
// prefetches what the next will read, so a walk does well to take turns among several regions.
#pragma once

#include <boost/container/static_vector.hpp>

#include "tree/search/shortlist.h"

namespace metricdb {

class RegionSearch {
 public:
  explicit RegionSearch(Searcher& searcher);

  // Sifts the first level, and returns whether any row is left. `ball` is the entry's, or empty.
  // The head is in the searcher's prefetches before `prefetched`.
  bool begin(PageRef head, View& view, TagMatch tags, const Ball& ball, uint64_t prefetched);
  // Runs a stage, and returns whether there is another. By the last, the batch has been offered
  // every row that may belong in it.
  bool advance();

  PageRef head() const { return head_; }

 private:
  void catch_up();
  bool sift_head();
  void apply_filters();
  void sift(size_t step, const uint8_t* groups, size_t count, GroupMask* alive, GroupState* states);
  void prefetch_records();
  void plan_step();
  void sift_columns();
  void sift_tail(size_t row_page);
  void credit_level(size_t step, size_t pruned);
  SlotSet most_promising(size_t count) const;
  void measure_survivors();
  void measure(const SlotSet& slots, size_t count, bool may_use_ball);
  float bound_of(size_t slot) const;

  Searcher& searcher_;
  PageStore& store_;
  PageRef head_;
  View* view_ = nullptr;
  TagMatch tags_ = TagMatch::kAll;
  Ball ball_;
  uint64_t visit_ = 0;
  std::span<const uint8_t> levels_;  // to apply
  RegionInfo region_;
  SlotSet alive_;
  size_t alive_count_ = 0;
  Vector<GroupState> states_;
  uint64_t prefetched_ = 0;  // where the next stage's prefetches end
  size_t step_ = 0;          // the next to apply to the code pages
  Vector<CodeRun> runs_;     // of that step, with live rows
  // Where each level starts, worked out only as far as the search gets.
  boost::container::static_vector<CodeCursor, kMaxLevels + 1> starts_;

  // Scratch space.
  Vector<GroupState> tail_states_;
  ByteVector tail_groups_;
  Vector<const uint8_t*> tail_codes_;
  Shortlist shortlist_;
};

}  // namespace metricdb
