// One search of a metric index on behalf of a MetricScan: the core's Search, with the table's rows
// as its filter and a budget as its monitor.
#pragma once

#include "tree/search/search.h"

// The core's headers come first.
#include "pg/am/filter_keys.h"
#include "pg/am/open_index.h"
#include "pg/exec/budget.h"
#include "pg/exec/operands.h"
#include "pg/exec/table_reader.h"

namespace metricdb::pg {

struct SearchSetup {
  std::span<const ScanKeyData> filter_keys;
  const DistanceRequest* request = nullptr;  // null to list the rows that the filter keys leave
  const RowSet* only_rows = nullptr;
  size_t expected_rows = 0;  // 0 if unknown
  bool may_approximate = false;
  double row_time = 0;  // what the plan spends on a row that the search returns
};

// It lives in a memory context that is reset after it, and needs no destructor.
class IndexSearch final : SearchMonitor {
 public:
  enum class Status {
    kRunning,
    kFinished,
    kTooSlow,      // its budget has run out
    kOutOfMemory,  // it would pass work_mem
    kUnsuitable,   // the index cannot answer this query
  };

  // Call inside call_core(). All arguments but `setup` outlive the search.
  IndexSearch(OpenIndex& open, const ScanSpec& spec, const SearchCost& cost,
              const SearchSetup& setup, TableReader& rows, Budget& budget);

  // Nothing once the status is no longer kRunning. The caller holds `caller_bytes` of work_mem.
  // May raise a server error.
  std::optional<RowId> next(size_t caller_bytes);

  bool has_rows_ready() const { return next_row_ < rows_.size(); }
  Relation relation() const { return open_.relation; }
  Status status() const { return status_; }
  const SearchStats& stats() const { return stats_; }
  uint64_t pages_read() const { return open_.store.pages_read - first_page_; }
  // What it has spent on codes.
  double sift_time() const;
  // True if it has made one whole walk, among all of the index's rows.
  bool is_typical() const {
    return stats_.walks == 1 && (status_ == Status::kRunning || status_ == Status::kFinished) &&
           query_.filters.empty() && (query_.ordered || status_ == Status::kFinished) &&
           !only_lists_rows_;
  }
  bool is_approximate() const { return stats_.approximate; }

 private:
  // Asks the table about a row.
  struct RowTest final : RowFilter {
    using Question = bool (IndexSearch::*)(RowId);
    RowTest(IndexSearch& owner, Question question) : owner(owner), question(question) {}
    bool passes(RowId id) override;

    IndexSearch& owner;
    Question question;
  };

  Status prepare(const SearchSetup& setup);
  Status prepare_distance(const DistanceRequest& request);
  void prepare_order(const SearchSetup& setup);
  void find_rows(size_t caller_bytes);
  bool may_give_up() const;
  void check_budget();
  double remaining_time(double row_work) const;
  void on_progress(double share_done) override;

  bool is_visible(RowId id);
  bool seems_visible(RowId id);
  bool is_fit_for_calibration(RowId id);
  bool passes_quals(RowId id);

  OpenIndex& open_;
  const ScanSpec& spec_;
  const SearchCost& cost_;
  TableReader& reader_;
  Budget& budget_;
  ContextHost host_;
  Index index_;
  RowTest visible_{*this, &IndexSearch::is_visible};
  RowTest probably_visible_{*this, &IndexSearch::seems_visible};
  RowTest fit_for_calibration_{*this, &IndexSearch::is_fit_for_calibration};
  RowTest qualified_{*this, &IndexSearch::passes_quals};
  Query query_;
  SearchStats stats_;
  std::optional<Search> search_;
  Status status_ = Status::kRunning;

  Vector<RowId> rows_;  // found and, from `next_row_` on, not yet returned
  size_t next_row_ = 0;
  size_t rows_found_ = 0;
  bool only_lists_rows_;
  double row_time_;
  double table_visits_ = 0;
  double time_charged_ = 0;
  double share_done_ = 0;
  uint64_t first_page_;  // the store counts across searches
};

}  // namespace metricdb::pg
