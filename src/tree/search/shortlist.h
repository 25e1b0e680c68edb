// Measures the rows of a region that their codes have not ruled out, and offers them to the batch.
#pragma once

#include "base/arena.h"
#include "tree/search/searcher.h"

namespace metricdb {

class Shortlist {
 public:
  // Where the rows are from.
  struct Source {
    const View& view;
    PageRef head;
    PageRef blob;
    uint64_t visit;
    std::optional<double> to_centre;  // from the query, if it has been measured
  };

  explicit Shortlist(Searcher& searcher);

  void clear();
  // Copies a short key, since no page may stay pinned while a distance is computed.
  void add(Row row, float bound);
  void measure(const Source& source);

 private:
  struct Candidate {
    float bound;
    uint32_t row;  // in rows_
  };

  void order_candidates(uint64_t visit);
  void order_by_size();
  bool is_worth_measuring(Candidate candidate, const Source& source);
  void offer(std::span<const Candidate> candidates, const Source& source);

  Searcher& searcher_;
  Vector<Row> rows_;
  Vector<Candidate> candidates_;
  Arena short_keys_;
  ByteVector long_keys_;
};

}  // namespace metricdb
