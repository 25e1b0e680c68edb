// Index scans and bitmap scans that the server plans itself: by filter columns, and by `=` on the
// key. Searches by distance are run by the node in pg/exec.
#include "tree/search/search.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/am/filter_keys.h"
#include "pg/am/last_scan.h"
#include "pg/am/open_index.h"
#include "pg/am/trust.h"

extern "C" {
#include <access/itup.h>
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/pg_type.h>
#include <pgstat.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {
namespace {

// One search, from a rescan to the next. It lives in a context of its own.
class Run final : public RowFilter {
 public:
  Run(IndexScanDesc scan, OpenIndex& open)
      : scan_(scan), open_(open), index_(open.index.with_host(host_)) {
    query_.filters = call_server([&] { return filters_of(open.filter_columns, keys()); });
    if (read_key_conditions()) search_.emplace(index_, query_, stats_);
  }

  std::span<const RowId> next_rows() {
    return search_ ? search_->next() : std::span<const RowId>{};
  }

  // Whether the row is visible. A bitmap scan is not given the table, but its query has locked it.
  bool passes(RowId id) override {
    ItemPointerData tid = open_.tid_in_table(id);
    return call_server([&] {
      Relation table = table_open(scan_->indexRelation->rd_index->indrelid, NoLock);
      const bool visible = table_index_fetch_tuple_check(table, &tid, scan_->xs_snapshot, nullptr);
      table_close(table, NoLock);
      return visible;
    });
  }

 private:
  std::span<const ScanKeyData> keys() const {
    return {scan_->keyData, static_cast<size_t>(scan_->numberOfKeys)};
  }

  // Equal keys are at distance 0. Returns false if no row can match.
  bool read_key_conditions() {
    for (const ScanKeyData& key : keys()) {
      if (static_cast<size_t>(key.sk_attno) <= open_.filter_columns.size() ||
          key.sk_strategy != kEqualStrategy) {
        continue;
      }
      if ((key.sk_flags & SK_ISNULL) != 0) return false;
      query_.wants_null_keys = false;
      // The recheck does the rest.
      if (query_.radius || (key.sk_flags & SK_SEARCHARRAY) != 0) continue;
      query_.key = equal_key(key);
      query_.radius = 0;
    }
    if (open_.definition.traits.runs_user_code) query_.before_measuring = this;
    return true;
  }

  std::optional<Bytes> equal_key(const ScanKeyData& key) const {
    const Oid column_type = scan_->indexRelation->rd_opcintype[key.sk_attno - 1];
    const Oid type = OidIsValid(key.sk_subtype) ? key.sk_subtype : column_type;
    if ((type == INT2OID || type == INT4OID) && column_type == INT8OID) {
      return open_.operator_class->query(Int64GetDatum(DatumGetInt32(key.sk_argument)), INT8OID);
    }
    return open_.operator_class->query(key.sk_argument, type);
  }

  IndexScanDesc scan_;
  OpenIndex& open_;
  ContextHost host_;
  Index index_;
  Query query_;
  SearchStats stats_;
  std::optional<Search> search_;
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
    require_trust(
        scan->indexRelation,
        scan->numberOfKeys > 0 && scan->keyData[scan->numberOfKeys - 1].sk_attno ==
                                      IndexRelationGetNumberOfKeyAttributes(scan->indexRelation));
    // Such a scan is not told whether row security hides some of its rows.
    set_last_scan(nullptr, nullptr);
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
  return call_core([&] { return state_of(scan).run->passes(row_id_of(&scan->xs_heaptid)); });
}

}  // namespace

IndexScanDesc begin_scan(Relation index, int keys, int orderings) {
  if (orderings > 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a metric index cannot order rows by this operator"),
            errhint("Order by a distance."));
  }
  IndexScanDesc scan = RelationGetIndexScan(index, keys, 0);
  scan->opaque = call_core([&] {
    const ContextSwitch in_scan_context(make_context("metricdb scan"));
    return make_in_context<ScanState>(index);
  });
  return scan;
}

void restart_scan(IndexScanDesc scan, ScanKey keys, int /*key_count*/, ScanKey /*orderings*/,
                  int /*ordering_count*/) {
  if (keys != nullptr) std::copy_n(keys, scan->numberOfKeys, scan->keyData);
  ScanState& state = state_of(scan);
  state.run = nullptr;
  state.rows = {};
  MemoryContextReset(state.run_context);
}

bool next_tuple(IndexScanDesc scan, ScanDirection /*direction*/) {
  ScanState& state = state_of(scan);
  do {
    if (state.rows.empty() && !find_more_rows(scan)) return false;
    scan->xs_heaptid = tid_of(state.rows.front());
    state.rows = state.rows.subspan(1);
  } while (scan->xs_want_itup && !prepare_index_only_row(scan));
  scan->xs_recheck = scan->numberOfKeys > 0;
  return true;
}

int64 fill_bitmap(IndexScanDesc scan, TIDBitmap* bitmap) {
  ScanState& state = state_of(scan);
  int64 count = 0;
  while (find_more_rows(scan)) {
    for (const RowId id : state.rows) {
      ItemPointerData tid = tid_of(id);
      tbm_add_tuples(bitmap, &tid, 1, scan->numberOfKeys > 0);
    }
    count += static_cast<int64>(state.rows.size());
  }
  return count;
}

void end_scan(IndexScanDesc scan) { MemoryContextDelete(state_of(scan).open.host.context()); }

}  // namespace metricdb::pg
