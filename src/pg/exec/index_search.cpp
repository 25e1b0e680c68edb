#include "pg/exec/index_search.h"

#include "pg/am/options.h"

extern "C" {
#include <access/genam.h>
#include <access/xlog.h>
#include <pgstat.h>
}

namespace metricdb::pg {
namespace {

// Nanoseconds, fitted to searches of the benchmark's sets.
constexpr double kRegionTime = 300;
constexpr double kSiftedRowTime = 0.3;
constexpr double kCodeByteTime = 0.04;

// Once an ordered search has its limit, at most about so many times its work on rows is to come.
constexpr double kRowWorkAfterLimit = 2;

// A range's rows are fetched in table order, this many at most at a time.
constexpr size_t kMaxSortedRows = size_t{1} << 16;

// Unwinds a search whose budget has run out.
struct OverBudget {};

size_t work_mem_bytes() { return size_t{1024} * work_mem; }

}  // namespace

IndexSearch::IndexSearch(OpenIndex& open, const ScanSpec& spec, const SearchCost& cost,
                         const SearchSetup& setup, TableReader& rows, Budget& budget)
    : open_(open),
      spec_(spec),
      cost_(cost),
      reader_(rows),
      budget_(budget),
      index_(open.index.with_host(host_)),
      rows_(host_),
      only_lists_rows_(setup.request == nullptr),
      row_time_(setup.row_time),
      first_page_(open.store.pages_read) {
  status_ = prepare(setup);
  if (status_ == Status::kRunning) search_.emplace(index_, query_, stats_);
}

IndexSearch::Status IndexSearch::prepare(const SearchSetup& setup) {
  query_.filters = call_server([&] { return filters_of(open_.filter_columns, setup.filter_keys); });
  query_.only_rows = setup.only_rows;
  if (budget_.is_limited()) query_.monitor = this;
  if (setup.request == nullptr) return Status::kRunning;

  const Status status = prepare_distance(*setup.request);
  if (status == Status::kRunning && spec_.order.is_ordered()) prepare_order(setup);
  return status;
}

IndexSearch::Status IndexSearch::prepare_distance(const DistanceRequest& request) {
  // The index takes the distance to or from NULL to be NULL, and keeps NULL at one end.
  const bool is_strict = !open_.definition.traits.runs_user_code || call_server([&] {
    const auto column = static_cast<AttrNumber>(open_.filter_columns.size() + 1);
    return func_strict(index_getprocid(open_.relation, column, kDistanceProc));
  });
  if (!is_strict && request.has_null_query) return Status::kUnsuitable;
  if (request.has_null_range) return Status::kFinished;
  if ((!is_strict || (spec_.order.misplaces_nulls && !request.radius)) &&
      index_.meta().roots[kNullTree]) {
    return Status::kUnsuitable;
  }

  if (request.query) {
    try {
      query_.key = open_.operator_class->query(request.query->value, request.query->type);
    } catch (const Error& error) {
      // A user's function may take a value that is too large to be a key.
      if (error.kind != ErrorKind::kLimitExceeded) throw;
      return Status::kUnsuitable;
    }
    open_.operator_class->set_query_first(request.query->is_first);
  }
  query_.radius = request.radius;
  query_.beyond = request.beyond;
  query_.nan_in_range = request.nan_in_range;
  query_.wants_null_keys = !request.radius;
  if (open_.definition.traits.runs_user_code) query_.before_measuring = &visible_;
  return Status::kRunning;
}

// A row counts towards the LIMIT only if the query will keep it, so one walk is enough.
void IndexSearch::prepare_order(const SearchSetup& setup) {
  query_.ordered = true;
  query_.nan_and_null_first = spec_.order.nan_and_null_first;
  query_.expected_rows = setup.expected_rows;
  query_.max_batch_rows = Search::batch_rows_within(work_mem_bytes() / 2);

  if (setup.may_approximate) {
    // Calibration would show a user's function rows from all over the table.
    const bool may_calibrate = !(spec_.hides_work && query_.before_measuring != nullptr);
    query_.recall = {.wanted = wanted_recall(),
                     .visible = may_calibrate ? &fit_for_calibration_ : nullptr,
                     .may_write = !RecoveryInProgress()};
  }
  if (spec_.has_other_conditions && !spec_.is_volatile) {
    query_.row_filter = &qualified_;
  } else if (query_.before_measuring != nullptr) {
    return;
  } else if (ShortcutTable::may_apply(query_)) {
    // If a row of an approximate batch proved dead, no later batch could bring those it missed.
    query_.row_filter = &visible_;
    query_.quick_filter = &probably_visible_;
  } else {
    query_.row_filter = &probably_visible_;
  }
}

// After an approximate batch, the alternative would bring the missed rows out of order. A join
// starts anew instead.
bool IndexSearch::may_give_up() const {
  return !(stats_.approximate && rows_found_ > 0 && !spec_.serves_join);
}

std::optional<RowId> IndexSearch::next(size_t caller_bytes) {
  const bool has_no_end_in_sight = only_lists_rows_ || (query_.ordered && stats_.walks > 1);
  if (status_ == Status::kRunning && has_no_end_in_sight && may_give_up() &&
      !budget_.allows(kInfinity)) {
    status_ = Status::kTooSlow;
  }
  if (next_row_ == rows_.size() && status_ == Status::kRunning) {
    status_ = call_core_on(open_.relation, [&] {
      const ContextSwitch in_search(host_.context());
      try {
        find_rows(caller_bytes);
        return status_;
      } catch (const OverBudget&) {
        return Status::kTooSlow;
      }
    });
  }
  if (status_ != Status::kRunning) return {};
  // Rows in order are paid for one by one, since the plan may stop at any of them.
  if (query_.ordered) budget_.spend(row_time_);
  pgstat_count_index_tuples(open_.relation, 1);
  return rows_[next_row_++];
}

void IndexSearch::find_rows(size_t caller_bytes) {
  rows_.clear();
  next_row_ = 0;
  // A range's first rows come at once, in case a LIMIT wants no more.
  const size_t wanted = query_.ordered ? 1 : std::clamp<size_t>(rows_found_, 1, kMaxSortedRows);
  while (rows_.size() < wanted) {
    if (budget_.is_limited() && rows_found_ > 0 && may_give_up() &&
        caller_bytes + search_->memory_bytes() + search_->next_batch_bytes() > work_mem_bytes()) {
      status_ = Status::kOutOfMemory;
      return;
    }
    const std::span<const RowId> found = search_->next();
    if (found.empty()) break;
    for (const RowId id : found) open_.tid_in_table(id);
    rows_.insert(rows_.end(), found.begin(), found.end());
    rows_found_ += found.size();
    if (!query_.ordered) budget_.spend(row_time_ * static_cast<double>(found.size()));
  }
  if (!query_.ordered) std::ranges::sort(span_of(rows_));
  if (rows_.empty()) status_ = Status::kFinished;
}

void IndexSearch::on_progress(double share_done) {
  share_done_ = share_done;
  check_budget();
}

double IndexSearch::sift_time() const {
  return kRegionTime * static_cast<double>(stats_.regions_visited) +
         kSiftedRowTime * static_cast<double>(stats_.rows_sifted) +
         kCodeByteTime * static_cast<double>(stats_.code_bytes_read);
}

void IndexSearch::check_budget() {
  const double row_work = cost_.key_time * static_cast<double>(stats_.distance_calls) +
                          (kRandomRowTime + spec_.row_times.conditions) * table_visits_;
  const double time = sift_time() + row_work;
  budget_.spend(time - std::exchange(time_charged_, time));
  if (may_give_up() && !budget_.allows(remaining_time(row_work))) throw OverBudget{};
}

// The end is in sight only in the first walk, and only once that has a limit to prune by.
double IndexSearch::remaining_time(double row_work) const {
  if (stats_.walks > 1 || share_done_ <= 0 || (stats_.rows_missing > 0 && !query_.radius)) {
    return kInfinity;
  }
  const double ahead = (1 - share_done_) / share_done_;
  if (!query_.ordered) {
    return ahead * (sift_time() + row_work + row_time_ * static_cast<double>(rows_found_));
  }
  // The nearest regions come first, and most rows that are worth a look are in those.
  const double rows_ahead = stats_.rows_missing == 0 ? std::min(ahead, kRowWorkAfterLimit) : ahead;
  return ahead * sift_time() + rows_ahead * row_work;
}

bool IndexSearch::RowTest::passes(RowId id) {
  owner.open_.tid_in_table(id);
  const bool passed = call_server([&] { return (owner.*question)(id); });
  if (!passed) owner.check_budget();
  return passed;
}

bool IndexSearch::is_visible(RowId id) {
  table_visits_ += 1;
  return reader_.fetch_indexed(id);
}

// The visibility map errs if VACUUM has removed the row since the search read its address.
bool IndexSearch::seems_visible(RowId id) {
  return reader_.is_on_visible_page(id) || is_visible(id);
}

// The query's budget does not pay for this. Only a user's function must never get a dead row.
bool IndexSearch::is_fit_for_calibration(RowId id) {
  return (query_.before_measuring == nullptr && reader_.is_on_visible_page(id)) ||
         reader_.fetch_indexed(id);
}

bool IndexSearch::passes_quals(RowId id) {
  if (!is_visible(id)) return false;
  const bool passed = reader_.passes_quals();
  budget_.count_row(passed);
  return passed;
}

}  // namespace metricdb::pg
