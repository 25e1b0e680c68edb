// A resumable search, by order, by range, or by both.
//
// The caller never says when it will stop, and any row may turn out to be dead or unwanted. So an
// ordered search finds the nearest rows in growing batches. Each walks the tree anew and skips the
// rows already returned. A range search walks once, a region at a time.
#pragma once

#include "tree/search/walk.h"

namespace metricdb {

class Search {
 public:
  // All three outlive the search.
  Search(const Index& index, const Query& query, SearchStats& stats);

  // The next rows, valid until the next call. Empty at the end. A caller that will probably stop
  // within `useful_rows`, which is not 0, keeps a later batch from growing past that.
  std::span<const RowId> next(size_t useful_rows = SIZE_MAX);

 private:
  // The search of one of the two trees.
  struct Phase {
    Phase(const Index& index, const Query& query, Tree tree, SearchStats& stats);
    std::span<const RowId> next(size_t useful_rows);

    Searcher searcher;
    Walk walk;
    size_t batch_rows;        // 0 if the rows come in no order
    bool is_inexact = false;  // the next batch
    bool is_first_batch = true;
    bool is_done = false;
  };

  const Index& index_;
  const Query& query_;
  SearchStats& stats_;
  std::span<const Tree> trees_;  // those still to come
  std::optional<Phase> phase_;
};

}  // namespace metricdb
