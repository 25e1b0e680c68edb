// Index scans and bitmap scans.
#include "pg/am/scan.h"

#include "tree/search/recall.h"
#include "tree/search/search.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/am/open_index.h"
#include "pg/am/options.h"
#include "pg/am/tags.h"
#include "pg/am/trust.h"
#include "pg/planner/planner.h"

extern "C" {
#include <access/itup.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/visibilitymap.h>
#include <access/xlog.h>
#include <catalog/pg_type.h>
#include <pgstat.h>
#include <storage/bufmgr.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {
namespace {

std::optional<ScanReport> last_report;

Oid argument_type(IndexScanDesc scan, const ScanKeyData& key) {
  return OidIsValid(key.sk_subtype) ? key.sk_subtype
                                    : scan->indexRelation->rd_opcintype[key.sk_attno - 1];
}

// The sorted tags of `= value` or `= ANY (values)`, in the current context. May raise an error.
std::span<const Tag> tags_of(const ScanKeyData& key, Oid type) {
  Datum only = key.sk_argument;
  Datum* values = &only;
  bool only_is_null = false;
  bool* is_null = &only_is_null;
  int count = 1;
  if ((key.sk_flags & SK_SEARCHARRAY) != 0) {
    ArrayType* array = DatumGetArrayTypeP(key.sk_argument);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
    deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &values, &is_null,
                      &count);
  }
  auto* tags = static_cast<Tag*>(palloc(count * sizeof(Tag)));
  Tag* end = tags;
  for (int at = 0; at < count; ++at) {
    if (!is_null[at]) *end++ = tag_of(values[at], type);
  }
  std::sort(tags, end);
  return {tags, end};
}

// One search, from a rescan to the next. It lives in a context of its own.
class Run final {
 public:
  Run(IndexScanDesc scan, OpenIndex& open)
      : scan_(scan), open_(open), index_(open.index.with_host(host_)), filters_(host_) {
    if (read_keys()) search_.emplace(index_, query_, stats_);
    first_page_ = open.store.pages_read;
  }

  bool needs_recheck() const { return needs_recheck_; }
  bool may_return_row() { return budget_ == nullptr || budget_->spend(); }

  std::span<const RowId> next_rows() {
    const size_t useful = budget_ != nullptr ? budget_->rows_left() : SIZE_MAX;
    const std::span<const RowId> rows = search_ ? search_->next(useful) : std::span<const RowId>{};
    last_report = {stats_, open_.store.pages_read - first_page_};
    return rows;
  }

  bool is_visible(RowId id) {
    ItemPointerData tid = open_.tid_in_table(id);
    return ask_table([&](Relation table) {
      return table_index_fetch_tuple_check(table, &tid, scan_->xs_snapshot, nullptr);
    });
  }

 private:
  template <bool (Run::*kTest)(RowId)>
  struct Filter final : RowFilter {
    explicit Filter(Run& run) : run(run) {}
    bool passes(RowId id) override { return (run.*kTest)(id); }
    Run& run;
  };

  // The visibility map errs if VACUUM has removed the row since the search read its address.
  bool seems_visible(RowId id) {
    const ItemPointerData tid = tid_of(id);
    return ask_table([&](Relation table) {
             Buffer map = InvalidBuffer;
             const bool all_visible = VM_ALL_VISIBLE(table, ItemPointerGetBlockNumber(&tid), &map);
             if (BufferIsValid(map)) ReleaseBuffer(map);
             return all_visible;
           }) ||
           is_visible(id);
  }

  // A bitmap scan is not given the table, but its query has locked it.
  template <class Question>
  bool ask_table(Question question) {
    return call_server([&] {
      Relation table = table_open(scan_->indexRelation->rd_index->indrelid, NoLock);
      const bool answer = question(table);
      table_close(table, NoLock);
      return answer;
    });
  }

  // Returns false if no row can match.
  bool read_keys() {
    DistanceRequest request = call_server([&] { return decode_distance_request(scan_); });
    if (request.impossible) return false;
    budget_ = request.budget;
    for (const ScanKeyData& key : std::span(scan_->keyData, scan_->numberOfKeys)) {
      if (key.sk_strategy != kEqualStrategy) continue;
      if ((key.sk_flags & SK_ISNULL) != 0) return false;
      needs_recheck_ = true;
      const size_t column = key.sk_attno - 1;
      const Oid type = argument_type(scan_, key);
      if (column < index_.filter_columns) {
        filters_.push_back({column, call_server([&] { return tags_of(key, type); })});
      } else {
        search_for_equal(key, type, request);
      }
    }

    if (request.query)
      query_.key = open_.operator_class->query(request.query->value, request.query->type);
    open_.operator_class->set_query_first(request.query_first);
    query_.radius = request.radius;
    query_.nan_in_range = request.nan_in_range;
    query_.wants_null_keys = query_.wants_null_keys && !request.radius;
    query_.ordered = request.ordered;
    query_.nan_and_null_first = request.nan_and_null_first;
    query_.expected_rows = request.expected_rows;
    query_.filters = span_of(filters_);
    if (open_.definition.traits.runs_user_code) query_.before_measuring = &visible_;
    if (request.may_approximate && wanted_recall() < 1 && scan_->numberOfKeys == 0) {
      if (Calibration* calibration = index_.calibration()) {
        query_.shortcuts = shortcuts_for_recall(index_, request.expected_rows, wanted_recall(),
                                                *calibration, !RecoveryInProgress());
      }
    }
    // After an approximate batch with dead rows, a second could not bring what the first passed
    // over.
    if (query_.shortcuts && query_.before_measuring == nullptr) {
      query_.row_filter = &visible_;
      query_.quick_filter = &seemingly_visible_;
    }
    return true;
  }

  // Equal keys are at distance 0. If the scan has another query, the recheck does all the work.
  void search_for_equal(const ScanKeyData& key, Oid type, DistanceRequest& request) {
    query_.wants_null_keys = false;
    if (request.query || request.ordered || (key.sk_flags & SK_SEARCHARRAY) != 0) return;
    const bool is_narrow = (type == INT2OID || type == INT4OID) &&
                           scan_->indexRelation->rd_opcintype[key.sk_attno - 1] == INT8OID;
    request.query = is_narrow ? Argument{Int64GetDatum(integer_of(key.sk_argument, type)), INT8OID}
                              : Argument{key.sk_argument, type};
    request.radius = 0;
  }

  IndexScanDesc scan_;
  OpenIndex& open_;
  ContextHost host_;
  Index index_;
  Vector<TagFilter> filters_;
  Filter<&Run::is_visible> visible_{*this};
  Filter<&Run::seems_visible> seemingly_visible_{*this};
  Query query_;
  SearchStats stats_;
  std::optional<Search> search_;
  RowBudget* budget_ = nullptr;
  uint64_t first_page_ = 0;  // the store counts across rescans
  bool needs_recheck_ = false;
};

// An aborted scan is never ended, so all of this is freed with its memory context alone.
struct ScanState {
  explicit ScanState(Relation index) : open(index), run_context(make_context("metricdb search")) {}

  OpenIndex open;
  MemoryContext run_context;
  Run* run = nullptr;           // made when the first row is asked for
  std::span<const RowId> rows;  // found and not yet returned
};

ScanState& state_of(IndexScanDesc scan) { return *static_cast<ScanState*>(scan->opaque); }

void count_search(IndexScanDesc scan) {
  pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
  if (scan->instrument != nullptr) ++scan->instrument->nsearches;
#endif
}

// Returns false at the end.
bool find_more_rows(IndexScanDesc scan) {
  ScanState& state = state_of(scan);
  if (state.run == nullptr) {
    // Rows are queued with no pin, so VACUUM may give their addresses to newer rows meanwhile.
    if (!IsMVCCSnapshot(scan->xs_snapshot)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("a metric index can be scanned only with an MVCC snapshot"));
    }
    // Keys are in the order of their columns, and the metric's column is the last.
    require_trust(scan->indexRelation,
                  scan->numberOfOrderBys > 0 ||
                      (scan->numberOfKeys > 0 &&
                       scan->keyData[scan->numberOfKeys - 1].sk_attno ==
                           IndexRelationGetNumberOfKeyAttributes(scan->indexRelation)));
    count_search(scan);
    state.open.store.snapshot = scan->xs_snapshot;
  }
  return call_core_on(scan->indexRelation, [&] {
    const ContextSwitch in_run_context(state.run_context);
    if (state.run == nullptr) state.run = make_in_context<Run>(scan, state.open);
    state.rows = state.run->next_rows();
    for (const RowId id : state.rows) state.open.tid_in_table(id);
    return !state.rows.empty();
  });
}

// The server may make an index-only scan of a query that needs no column. It would trust the
// visibility map, which a queued row may have outlived, so the table is asked here.
bool prepare_index_only_row(IndexScanDesc scan) {
  if (scan->xs_itup == nullptr) {
    const std::array<Datum, INDEX_MAX_KEYS> values{};
    std::array<bool, INDEX_MAX_KEYS> is_null{};
    is_null.fill(true);
    MemoryContext caller = MemoryContextSwitchTo(state_of(scan).open.host.context());
    scan->xs_itupdesc = RelationGetDescr(scan->indexRelation);
    scan->xs_itup =
        index_form_tuple(scan->xs_itupdesc, const_cast<Datum*>(values.data()), is_null.data());
    MemoryContextSwitchTo(caller);
  }
  return call_core([&] { return state_of(scan).run->is_visible(row_id_of(&scan->xs_heaptid)); });
}

}  // namespace

const std::optional<ScanReport>& last_scan() { return last_report; }

IndexScanDesc begin_scan(Relation index, int keys, int orderings) {
  IndexScanDesc scan = RelationGetIndexScan(index, keys, orderings);
  // The executor looks at these only when it has to reorder rows, which it never has here.
  scan->xs_orderbyvals = static_cast<Datum*>(palloc0(orderings * sizeof(Datum)));
  scan->xs_orderbynulls = static_cast<bool*>(palloc(orderings * sizeof(bool)));
  std::fill_n(scan->xs_orderbynulls, orderings, true);
  scan->opaque = call_core([&] {
    const ContextSwitch in_scan_context(make_context("metricdb scan"));
    return make_in_context<ScanState>(index);
  });
  return scan;
}

void restart_scan(IndexScanDesc scan, ScanKey keys, int /*key_count*/, ScanKey orderings,
                  int /*ordering_count*/) {
  if (keys != nullptr) std::copy_n(keys, scan->numberOfKeys, scan->keyData);
  if (orderings != nullptr) std::copy_n(orderings, scan->numberOfOrderBys, scan->orderByData);
  ScanState& state = state_of(scan);
  state.run = nullptr;
  state.rows = {};
  MemoryContextReset(state.run_context);
}

bool next_tuple(IndexScanDesc scan, ScanDirection /*direction*/) {
  ScanState& state = state_of(scan);
  do {
    if (state.run != nullptr && !state.run->may_return_row()) return false;
    if (state.rows.empty() && !find_more_rows(scan)) return false;
    scan->xs_heaptid = tid_of(state.rows.front());
    state.rows = state.rows.subspan(1);
  } while (scan->xs_want_itup && !prepare_index_only_row(scan));
  scan->xs_recheck = state.run->needs_recheck();
  scan->xs_recheckorderby = false;
  return true;
}

int64 fill_bitmap(IndexScanDesc scan, TIDBitmap* bitmap) {
  ScanState& state = state_of(scan);
  int64 count = 0;
  while (find_more_rows(scan)) {
    for (const RowId id : state.rows) {
      ItemPointerData tid = tid_of(id);
      tbm_add_tuples(bitmap, &tid, 1, state.run->needs_recheck());
    }
    count += static_cast<int64>(state.rows.size());
  }
  return count;
}

void end_scan(IndexScanDesc scan) { MemoryContextDelete(state_of(scan).open.host.context()); }

}  // namespace metricdb::pg
