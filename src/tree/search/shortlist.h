// Step 3 of a search: measures the rows of a region that have not been ruled out, and adds to the
// batch those that are near enough and pass the caller's filter.
#pragma once

#include "base/arena.h"
#include "tree/search/batch.h"
#include "tree/search/region_sifter.h"

namespace metricdb {

class Shortlist {
 public:
  // `before_measuring` is the Query's.
  Shortlist(const Index& index, PreparedQuery& query, RowFilter* before_measuring,
            Prefetcher& prefetcher, Batch& batch, SearchStats& stats);

  // Uses up `survivors`. `filter` may be null.
  void measure(Survivors& survivors, RowFilter* filter);

 private:
  struct Candidate {
    float bound;
    uint32_t row;  // in rows_
  };

  // What holds for all candidates of one call.
  struct Source {
    const Survivors& survivors;
    RowFilter* filter;
    std::optional<double> to_centre;  // from the query to the region's, if it has been measured
  };

  void fill_batch(Survivors& survivors, RowFilter* filter);
  void measure_slots(const SlotSet& slots, const Source& source);
  void read_candidates(const SlotSet& slots, const Survivors& survivors);
  void order_candidates(bool is_early);
  void order_by_size();
  bool is_worth_measuring(Candidate candidate, const Source& source);
  void measure_together(std::span<const Candidate> candidates, const Source& source);
  void filter_waiting(double up_to, RowFilter* filter);

  PageStore& store_;
  PreparedQuery& query_;
  RowFilter* before_measuring_;
  Prefetcher& prefetcher_;
  Batch& batch_;
  SearchStats& stats_;

  // Scratch space.
  Vector<Row> rows_;
  Vector<Candidate> candidates_;
  Arena short_keys_;
  ByteVector long_keys_;
  Vector<FoundRow> waiting_;  // measured, and not yet filtered; the nearest last
};

}  // namespace metricdb
