#include "pg/exec/row_finder.h"

#include "pg/am/trust.h"
#include "pg/exec/pass_rate.h"
#include "pg/exec/sift_times.h"

extern "C" {
#include <executor/executor.h>
#include <pgstat.h>
#include <storage/predicate.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {
namespace {

using Status = IndexSearch::Status;

// A batch that falls short costs a second walk, so allow for chance in what a join keeps.
constexpr double kRowsPerJoinedResult = 1.5;

// Another index is chosen at once if its rows take less than so many searches. The margin covers
// the model's errors, which are greater for the search.
constexpr double kSearchesToPreferIndex = 1.5;
// Its entries are first counted only until its rows would take so many.
constexpr double kSearchesToCount = 5;

void add_work(ScanTotals& totals, const SearchStats& stats) {
  totals.distances += stats.distance_calls;
  totals.rows_ruled_out_by_filters += stats.pruned_by_filter;
  totals.rows_ruled_out += stats.pruned_by_box + stats.pruned_by_parent_distance +
                           stats.pruned_by_covering_radius + stats.pruned_by_hyperplane;
  for (size_t level = 0; level < stats.levels; ++level) {
    totals.rows_ruled_out += stats.pruned_by_level[level];
  }
}

}  // namespace

void RowFinder::SeenRows::add(RowId id, MemoryContext memory) {
  if (size_ == capacity_) {
    capacity_ = std::max<size_t>(2 * capacity_, 64);
    ids_ = static_cast<RowId*>(ids_ != nullptr ? repalloc_huge(ids_, bytes())
                                               : MemoryContextAlloc(memory, bytes()));
  }
  ids_[size_++] = id;
}

void RowFinder::SeenRows::sort() {
  if (sorted_ < size_) std::sort(ids_, ids_ + size_);
  sorted_ = size_;
}

RowFinder::RowFinder(CustomScanState* node, int flags, Operands& operands, TableReader& rows)
    : node_(node),
      flags_(flags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)),
      operands_(operands),
      spec_(operands.spec),
      rows_(rows),
      search_memory_(
          AllocSetContextCreate(CurrentMemoryContext, "metricdb search", ALLOCSET_DEFAULT_SIZES)) {
  // A parallel plan is seldom needed, and is set up only then.
  if (spec_.alternative == Alternative::kIndex) counter_.emplace(child());
}

PlanState* RowFinder::child() {
  if (child_ == nullptr) {
    EState* executor = node_->ss.ps.state;
    MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
    const List* plans = plan_of(node_).custom_plans;
    child_ = ExecInitNode(static_cast<Plan*>(linitial(plans)), executor, flags_);
    node_->custom_ps = list_make1(child_);
    MemoryContextSwitchTo(caller);
  }
  return child_;
}

void RowFinder::start(std::optional<double> results) {
  memory_ = CurrentMemoryContext;
  results_ = results;
  seen_ = {};
  budget_ = {};
  search_number_ = 0;
  may_count_further_ = false;
  if (!operands_.holds(spec_.guard)) return;
  if (join != nullptr && join->last_draw > 0) {
    way_ = Way::kSample;
    draw_ = static_cast<int>(std::ceil(join->first_draw * spec_.table_rows / join->table_rows));
    return;
  }

  const bool has_index = spec_.alternative == Alternative::kIndex;
  if (join == nullptr && spec_.may_give_up) budget_ = has_index ? child_budget() : table_budget();
  has_run_ = true;
  if (budget_.is_worth(expected_time() * (has_index ? kSearchesToPreferIndex : 1))) {
    begin_search();
  } else {
    ++totals_.alternatives;
    report({});
    begin_alternative();
  }
}

// The size of an ordered search's first batch. 0 if unknown.
size_t RowFinder::expected_rows() const {
  const double results = results_.value_or(spec_.order.planned_results);
  if (results == 0) return 0;
  double rows = spec_.order.rows_for(results);
  if (join != nullptr && join->pass_rate < 1) rows *= kRowsPerJoinedResult / join->pass_rate;
  return static_cast<size_t>(std::min(std::ceil(rows), 1e15));
}

double RowFinder::expected_time(double rows) const {
  const double row_time = kIndexedRowTime + (join != nullptr ? join->join_row_time : 0);
  double time = 0;
  for (const SearchSpec& search : operands_.searches) {
    const double found =
        spec_.order.is_ordered() ? std::min(search.expected_rows, rows) : search.expected_rows;
    time +=
        SiftTimes::of_connection().cost_of_search(search).time_to_find(found) + found * row_time;
  }
  return time;
}

Budget RowFinder::table_budget() {
  // The table may have grown since a cached plan was made.
  const double growth = std::max(rows_.pages() / std::max(spec_.table_pages, 1.0), 1.0);
  const double reading = spec_.table_pages * kTablePageTime +
                         spec_.table_rows * (kTableRowTime + spec_.row_times.conditions);
  const double measuring = operands_.searches[0].cost.rows * spec_.row_times.distance;
  const double share = growth / spec_.processes;
  return {reading * share + (spec_.processes > 1 ? kWorkerStartTime : 0), measuring * share,
          has_run_ ? 0 : Budget::kNegligibleTime};
}

Budget RowFinder::child_budget() {
  if (!counter_->is_possible()) {
    const PassCount sample = count_passing_rows([&](int first, int last, PassCount& count) {
      for (int draw = first; draw < last; ++draw) {
        if (!rows_.fetch_random(draw, spec_.table_rows)) continue;
        count.tested += 1;
        count.passed += rows_.passes_leading_quals() ? 1 : 0;
      }
    });
    return counted_budget(sample.rate() * spec_.table_rows);
  }
  counter_->begin(true);
  counter_->count_up_to(kSearchesToCount * expected_time() /
                        (kIndexedRowTime + spec_.row_times.distance));
  may_count_further_ = !counter_->is_complete();
  return counted_budget(counter_->count());
}

// For another index that finds so many rows.
Budget RowFinder::counted_budget(double rows) {
  Budget budget(rows * kIndexedRowTime, rows * spec_.row_times.distance, 0);
  if (counter_->rows() == nullptr) {
    budget.set_share_read(std::min(rows / std::max(spec_.table_rows, 1.0), 1.0));
  }
  return budget;
}

// Null if the index cannot be trusted, as it could when a cached plan was made.
OpenIndex* RowFinder::open_index(Oid id) {
  for (OpenIndex* open : Each<OpenIndex>(indexes_)) {
    if (RelationGetRelid(open->relation) == id) return open;
  }
  EState* executor = node_->ss.ps.state;
  const auto table = plan_of(node_).scan.scanrelid;
  Relation index = index_open(id, exec_rt_fetch(table, executor)->rellockmode);
  // Rows are queued with no pin, so VACUUM may give their addresses to newer rows meanwhile. Only
  // an MVCC snapshot is sure not to see those.
  if (!IsMVCCSnapshot(rows_.snapshot()) || !may_search(index)) {
    index_close(index, NoLock);
    return nullptr;
  }
  PredicateLockRelation(index, rows_.snapshot());
  MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
  OpenIndex* open = call_core([&] { return make_in_context<OpenIndex>(index); });
  open->store.snapshot = rows_.snapshot();
  indexes_ = lappend(indexes_, open);
  MemoryContextSwitchTo(caller);
  return open;
}

void RowFinder::begin_search() {
  way_ = Way::kSearch;
  seen_.sort();
  const SearchSpec& search = operands_.searches[search_number_];
  OpenIndex* open = open_index(search.index);
  if (open == nullptr) return after_search(Status::kUnsuitable);
  pgstat_count_index_scan(open->relation);

  MemoryContext caller = MemoryContextSwitchTo(memory_);
  const bool is_ordered = spec_.order.is_ordered();
  SearchSetup setup{.filter_keys = operands_.filter_keys(search),
                    .only_rows = counter_ && budget_.is_limited() ? counter_->rows() : nullptr,
                    .row_time = (is_ordered ? kRandomRowTime : kIndexedRowTime) +
                                spec_.row_times.distance +
                                (join != nullptr ? join->join_row_time : 0)};
  if (!spec_.needs_witness || find_witness(*open, setup)) {
    const DistanceRequest request = operands_.distance_request(search);
    setup.request = &request;
    setup.expected_rows = expected_rows();
    setup.may_approximate = spec_.order.may_approximate && results_ && !spec_.is_volatile;
    make_search(*open, setup);
  }
  MemoryContextSwitchTo(caller);
}

void RowFinder::make_search(OpenIndex& open, const SearchSetup& setup) {
  search_ = call_core_on(open.relation, [&] {
    const ContextSwitch in_search(search_memory_);
    return make_in_context<IndexSearch>(open, spec_, operands_.searches[search_number_].cost, setup,
                                        rows_, budget());
  });
}

// Looks for a row on which a sequential scan would evaluate the search's operands. If there is
// none, it leaves a search that has ended, and says why.
bool RowFinder::find_witness(OpenIndex& open, const SearchSetup& setup) {
  const auto is_witness = [&](RowId id) {
    return rows_.fetch_indexed(id) && (spec_.is_volatile || rows_.passes_leading_quals());
  };
  if (witness_ && is_witness(*witness_)) return true;
  SearchSetup listing = setup;
  listing.row_time = 0;
  make_search(open, listing);
  while ((witness_ = search_->next(0))) {
    CHECK_FOR_INTERRUPTS();
    if (is_witness(*witness_)) {
      search_ = nullptr;
      MemoryContextReset(search_memory_);
      return true;
    }
    budget().spend(kRandomRowTime + spec_.row_times.conditions);
    budget().count_row(false);
  }
  return false;
}

void RowFinder::end_search() {
  if (search_ == nullptr) return;
  const SearchSpec& search = operands_.searches[search_number_];
  if (search_->is_typical())
    SiftTimes::of_connection().learn(search, search_->sift_time() / search.cost.sifted_rows);
  add_work(totals_, search_->stats());
  totals_.approximate_searches += search_->is_approximate() ? 1 : 0;
  search_ = nullptr;
  MemoryContextReset(search_memory_);
}

void RowFinder::after_search(Status status) {
  // A join that wants more rows than an approximate search has found may need those it missed.
  const bool is_short = join != nullptr && search_ != nullptr && search_->is_approximate();
  end_search();
  if (status == Status::kFinished && !is_short) {
    if (++search_number_ < operands_.searches.size()) return begin_search();
    ++totals_.index_searches;
    way_ = Way::kNone;
    return;
  }
  // The other index has more rows than were counted. With all of them known, the search need not
  // visit the table to reject a row.
  if (status == Status::kTooSlow && std::exchange(may_count_further_, false)) {
    counter_->count_up_to(kInfinity);
    budget_ = counted_budget(counter_->count());
    return begin_search();
  }
  if (join != nullptr) {
    join->has_given_up = true;
    way_ = Way::kNone;
    return;
  }
  ++totals_.changes;
  begin_alternative();
}

void RowFinder::begin_alternative() {
  seen_.sort();
  if (spec_.alternative == Alternative::kTable) {
    way_ = Way::kTable;
    rows_.restart();
    return;
  }
  way_ = Way::kChild;
  const bool is_bounded = spec_.child_sorts && results_ && *results_ < PG_INT32_MAX;
  rows_left_ = is_bounded ? *results_ : kInfinity;
  // A sort decides at its rescan whether its result still serves, so it must know the bound by
  // then.
  ExecSetTupleBound(is_bounded ? static_cast<int64>(*results_) : -1, child());
  if (std::exchange(child_has_run_, true) && child_->chgParam == nullptr) ExecReScan(child_);
}

bool RowFinder::next() {
  while (true) {
    const Way way = way_;
    switch (way) {
      case Way::kSearch:
        if (next_of_search()) return true;
        continue;
      case Way::kTable:
        if (next_of_table()) return true;
        break;
      case Way::kChild:
        if (next_of_child()) return true;
        break;
      case Way::kSample:
        if (next_of_sample()) return true;
        break;
      case Way::kNone:
        break;
    }
    way_ = Way::kNone;
    return false;
  }
}

void RowFinder::report(const ScanReport& work) const {
  set_last_scan(spec_.hides_work ? nullptr : &work, rows_.table());
}

bool RowFinder::passes() {
  if (rows_.passes_quals()) return true;
  if (!spec_.hides_work) InstrCountFiltered1(node_, 1);
  return false;
}

bool RowFinder::next_of_search() {
  const bool may_meet_again = spec_.may_give_up || operands_.searches.size() > 1;
  while (true) {
    CHECK_FOR_INTERRUPTS();
    const bool had_rows = search_->has_rows_ready();
    const std::optional<RowId> id = search_->next(seen_.bytes());
    if (!had_rows) report({search_->stats(), search_->pages_read()});
    if (!id) break;
    if (!rows_.fetch_indexed(*id) || seen_.contains(rows_.id())) continue;
    pgstat_count_heap_fetch(search_->relation());
    const bool passed = passes();
    budget().count_row(passed);
    if (may_meet_again && (passed || spec_.is_volatile)) seen_.add(rows_.id(), memory_);
    if (passed) return true;
  }
  after_search(search_->status());
  return false;
}

bool RowFinder::next_of_table() {
  while (rows_.fetch_next_of_table()) {
    CHECK_FOR_INTERRUPTS();
    // Looking a row up takes longer than most conditions, which may run twice unless volatile.
    const bool is_new = spec_.is_volatile ? !seen_.contains(rows_.id()) && passes()
                                          : passes() && !seen_.contains(rows_.id());
    if (is_new) return true;
  }
  return false;
}

bool RowFinder::next_of_child() {
  while (rows_left_-- > 0) {
    TupleTableSlot* row = ExecProcNode(child_);
    if (TupIsNull(row)) break;
    bool is_null = false;
    const RowId id =
        row_id_of(reinterpret_cast<ItemPointer>(DatumGetPointer(slot_getattr(row, 1, &is_null))));
    if (seen_.contains(id)) continue;
    rows_.fetch_again(id);
    return true;
  }
  return false;
}

bool RowFinder::next_of_sample() {
  while (draw_ < join->last_draw * spec_.table_rows / join->table_rows) {
    if (!rows_.fetch_random(draw_++, spec_.table_rows)) continue;
    join->rows_drawn += 1;
    if (spec_.samples_with_ranges ? rows_.passes_quals() : rows_.passes_leading_quals())
      return true;
  }
  return false;
}

void RowFinder::stop() {
  if (way_ == Way::kSearch) ++totals_.index_searches;
  end_search();
  way_ = Way::kNone;
}

ScanTotals RowFinder::totals() const {
  ScanTotals totals = totals_;
  if (search_ != nullptr) {
    ++totals.index_searches;
    totals.approximate_searches += search_->is_approximate() ? 1 : 0;
    add_work(totals, search_->stats());
  }
  return totals;
}

void RowFinder::close() {
  end_search();
  if (counter_) counter_->end();
  if (child_ != nullptr) ExecEndNode(child_);
  for (const OpenIndex* open : Each<OpenIndex>(indexes_)) index_close(open->relation, NoLock);
}

}  // namespace metricdb::pg
