// One walk over a tree, which fills one batch. This is the search's algorithm:
//
//   1. choose a region, nearest first, ruling out subtrees by their entries (Traversal);
//   2. rule out its rows by their codes, a level at a time (RegionSifter);
//   3. measure the rest, and add those that qualify to the batch (Shortlist).
//
// A full batch sets the limit by which all three prune. The Scheduler overlaps the regions' work,
// and the RestartLog makes up for pages that are reused meanwhile.
#pragma once

#include "tree/search/recall.h"
#include "tree/search/restart.h"
#include "tree/search/scheduler.h"
#include "tree/search/shortlist.h"

namespace metricdb {

class Walk {
 public:
  // The rows go into `batch`. They are measured only in the tree of keys, and only if the query's
  // key can be compared with those.
  Walk(const Index& index, const Query& query, Tree tree, Batch& batch, SearchStats& stats);

  bool measures() const { return prepared_.key().has_value(); }
  PreparedQuery& prepared_query() { return prepared_; }

  // Begins anew. Rows must pass `filter`, if there is one. With `shortcuts`, finish() is
  // approximate.
  void start(RowFilter* filter, const ShortcutTable* shortcuts = nullptr);
  // Opens one node or visits one region. Returns false once the walk is over.
  bool step();
  // Takes all the remaining steps.
  void finish();

  // Of what grows with the index.
  size_t memory_bytes() const { return traversal_.memory_bytes() + restarts_.memory_bytes(); }

 private:
  Cutoff cutoff() const;
  bool is_diving() const;
  void begin_pass();
  void visit_next_region();
  bool begin_region(RegionSifter& sifter, const Subtree& region);
  bool advance_region(RegionSifter& sifter);
  bool filters_early() const;
  void note_rejected(const Survivors& survivors);
  void finish_regions();
  void choose_shortcuts();
  bool is_usual_query(const Shortcuts::Shares& usual);
  bool is_out_of_patience() const;
  void report_progress();

  Host& host_;
  const Query& query_;
  Batch& batch_;
  SearchStats& stats_;

  Prefetcher prefetcher_;
  PreparedQuery prepared_;
  Traversal traversal_;
  Scheduler scheduler_;
  Shortlist shortlist_;
  RestartLog restarts_;

  RowFilter* filter_ = nullptr;
  uint64_t visits_ = 0;
  uint64_t visited_rows_ = 0;
  // The rows that this walk has tested against filter columns and Query::only_rows.
  uint64_t tested_rows_ = 0;
  uint64_t passed_rows_ = 0;

  // Of an approximate walk.
  const ShortcutTable* shortcut_table_ = nullptr;
  const Shortcuts* shortcuts_ = nullptr;     // those in force, if any
  std::optional<Subtree> unchecked_region_;  // the first, until is_usual_query() has seen it
  bool wants_only_nan_ = false;
};

}  // namespace metricdb
