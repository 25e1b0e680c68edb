// Searches one region in two stages: its head, then its deeper levels and the keys that are left.
#pragma once

#include "base/arena.h"
#include "tree/searcher.h"

namespace metricdb {

class RegionSearch {
 public:
  explicit RegionSearch(Searcher& searcher);

  // Sifts the first level, and returns whether any row is left. If so, what those need next is
  // being fetched, and finish() is best called a little later. `ball` is the entry's, or empty.
  bool begin(PageRef head, View& view, TagMatch tags, const Ball& ball);
  // Offers the batch every row that may belong in it.
  void finish();

  PageRef head() const { return head_; }

 private:
  struct Candidate {
    float bound;
    uint32_t row;  // in rows_
  };

  bool sift_head();
  void apply_filters();
  void sift(size_t step, const uint8_t* groups, size_t count, GroupMask* alive, GroupState* states);
  void prefetch_next_pages();
  void prefetch_live_groups(Level level, CodeRun run);
  void sift_sealed();
  void sift_tail(size_t row_page);
  void credit_level(size_t step, size_t pruned);
  SlotSet most_promising(size_t count) const;
  void measure_survivors();
  void measure(const SlotSet& slots, size_t count, bool may_use_ball);
  bool is_worth_measuring(Candidate candidate, std::optional<double> to_centre);
  void offer(std::span<const Candidate> candidates);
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

  // Scratch space.
  Vector<GroupState> tail_states_;
  ByteVector tail_groups_;
  Vector<const uint8_t*> tail_codes_;
  Vector<Row> rows_;
  Vector<Candidate> candidates_;
  Arena short_keys_;
  ByteVector long_keys_;
};

}  // namespace metricdb
