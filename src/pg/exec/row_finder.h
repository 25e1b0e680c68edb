// Finds the rows that pass a MetricScan's conditions, in whichever way turns out to be quickest.
//
// It searches the metric index, nearest rows first if the scan is ordered. If that would take too
// long or too much memory, or if the index cannot answer, it changes to the scan's alternative for
// the rows that it has not yet seen. Those come in no order.
//
// Everything here may raise a server error.
#pragma once

#include "pg/exec/index_search.h"

// The core's headers come first.
#include "pg/am/last_scan.h"
#include "pg/exec/entry_counter.h"

namespace metricdb::pg {

// How a MetricJoinSearch steers the scans beneath it.
struct JoinControl {
  double table_rows = 0;  // of all these scans

  // If there are draws, the scans return those rows of a random sample that pass.
  int first_draw = 0;
  int last_draw = 0;
  double rows_drawn = 0;

  // Otherwise they search, on one budget. When it runs out they end early, and say so.
  Budget budget;
  double pass_rate = 1;  // of the joins
  double join_row_time = 0;
  bool has_given_up = false;
};

// What EXPLAIN ANALYZE shows, over all loops.
struct ScanTotals {
  int64 index_searches = 0;  // that ran to their end, or for as long as rows were wanted
  int64 approximate_searches = 0;
  int64 alternatives = 0;  // chosen at once
  int64 changes = 0;       // to the alternative, from a search that had begun
  uint64 distances = 0;
  uint64 rows_ruled_out = 0;
  uint64 rows_ruled_out_by_filters = 0;
};

class RowFinder {
 public:
  RowFinder(CustomScanState* node, int flags, Operands& operands, TableReader& rows);

  // `results` is LIMIT plus OFFSET, if known. Memory comes from the current context, which is reset
  // after stop().
  void start(std::optional<double> results);
  // Puts the next row in the scan's slot.
  bool next();
  void stop();
  void close();

  // True while rows come nearest first, if the scan is ordered.
  bool is_searching() const { return way_ == Way::kSearch; }
  bool is_sampling() const { return way_ == Way::kSample; }
  ScanTotals totals() const;

  const ScanSpec& spec() const { return spec_; }
  // What a search would take if `rows` are fetched of an ordering, and all of a range.
  double expected_time(double rows) const;

  JoinControl* join = nullptr;

 private:
  enum class Way { kNone, kSearch, kTable, kChild, kSample };

  // The addresses of rows that must not come again.
  class SeenRows {
   public:
    void add(RowId id, MemoryContext memory);
    // contains() knows of the rows that were added before the last call of this.
    void sort();
    bool contains(RowId id) const { return std::binary_search(ids_, ids_ + sorted_, id); }
    size_t bytes() const { return capacity_ * sizeof(RowId); }

   private:
    RowId* ids_ = nullptr;
    size_t size_ = 0;
    size_t sorted_ = 0;
    size_t capacity_ = 0;
  };

  size_t expected_rows() const;
  double expected_time() const { return expected_time(static_cast<double>(expected_rows())); }
  Budget table_budget();
  Budget child_budget();
  Budget counted_budget(double rows);
  Budget& budget() { return join != nullptr ? join->budget : budget_; }

  OpenIndex* open_index(Oid id);
  void begin_search();
  void make_search(OpenIndex& open, const SearchSetup& setup);
  bool find_witness(OpenIndex& open, const SearchSetup& setup);
  void end_search();
  void after_search(IndexSearch::Status status);
  void begin_alternative();
  PlanState* child();

  bool next_of_search();
  bool next_of_table();
  bool next_of_child();
  bool next_of_sample();
  bool passes();
  void report(const ScanReport& work) const;

  CustomScanState* node_;
  int flags_;
  Operands& operands_;
  const ScanSpec& spec_;
  TableReader& rows_;
  List* indexes_ = NIL;  // of OpenIndex
  PlanState* child_ = nullptr;
  std::optional<EntryCounter> counter_;
  std::optional<RowId> witness_;
  ScanTotals totals_;
  bool has_run_ = false;
  bool child_has_run_ = false;

  // From start() to stop().
  MemoryContext memory_ = nullptr;
  MemoryContext search_memory_;
  std::optional<double> results_;
  Way way_ = Way::kNone;
  Budget budget_;
  bool may_count_further_ = false;
  size_t search_number_ = 0;
  IndexSearch* search_ = nullptr;
  SeenRows seen_;
  double rows_left_ = 0;  // of a child that sorts
  int draw_ = 0;
};

}  // namespace metricdb::pg
