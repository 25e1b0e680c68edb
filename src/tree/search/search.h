// A resumable search, by order, by range, or by both. walk.h has the algorithm.
//
// The caller never says when it will stop. So an ordered search finds the nearest rows in growing
// batches, each of which walks the tree anew and skips the rows already returned. A range search
// walks once, and returns rows as it finds them.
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

  // The memory that grows with the rows found and with the index. Scratch space comes on top.
  size_t memory_bytes() const;
  // The most that the next call of next() would add to that for its rows.
  size_t next_batch_bytes(size_t useful_rows = SIZE_MAX) const;
  // The Query::max_batch_rows whose batch fits in so much memory.
  static size_t batch_rows_within(size_t bytes) {
    return std::max<size_t>(1, bytes / Batch::kBytesPerRow);
  }

 private:
  // The search of one of the two trees: that of keys, or that of NULLs.
  struct TreeSearch {
    TreeSearch(const Index& index, const Query& query, Tree tree, SearchStats& stats)
        : batch(query, index.host), walk(index, query, tree, batch, stats) {}

    Batch batch;
    Walk walk;
    size_t batch_rows = 0;  // of the last ordered batch
    bool is_done = false;
  };

  void begin_tree();
  bool is_ordered(const TreeSearch& tree) const { return query_.ordered && tree.walk.measures(); }
  size_t next_batch_rows(size_t last_rows, size_t useful_rows) const;
  std::span<const RowId> next_in_order(TreeSearch& tree, size_t useful_rows);
  static std::span<const RowId> next_in_any_order(TreeSearch& tree);

  const Index& index_;
  const Query& query_;
  SearchStats& stats_;
  std::span<const Tree> trees_;  // those still to come
  std::optional<TreeSearch> tree_;
};

}  // namespace metricdb
