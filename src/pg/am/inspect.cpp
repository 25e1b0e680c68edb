// metric_last_scan(), metric_index_info() and metric_index_check().
#include <numeric>

#include "pg/am/last_scan.h"
#include "tree/inspect/verify.h"
#include "tree/page/census.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/am/open_index.h"
#include "pg/am/trust.h"
#include "pg/bridge/versions.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xlogrecovery.h>
#include <catalog/index.h>
#include <catalog/pg_authid.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
#include <utils/rls.h>
#include <utils/snapmgr.h>
}

namespace metricdb::pg {
namespace {

// A function's one row of OUT parameters.
class ResultRow {
 public:
  void add(Datum value) { values_[count_++] = value; }
  void add_counts(std::initializer_list<uint64_t> counts) {
    for (const uint64_t count : counts) add(Int64GetDatum(static_cast<int64>(count)));
  }
  void add_nulls(int count) {
    std::fill_n(&is_null_[count_], count, true);
    count_ += count;
  }
  // NULL for zero.
  void add_integer(uint32_t value) {
    is_null_[count_] = value == 0;
    add(Int32GetDatum(static_cast<int32>(value)));
  }
  void add_array(Datum* elements, size_t count, Oid type) {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(type, &length, &by_value, &alignment);
    add(PointerGetDatum(
        construct_array(elements, static_cast<int>(count), type, length, by_value, alignment)));
  }

  Datum finish(FunctionCallInfo fcinfo) {
    TupleDesc columns = nullptr;
    if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE ||
        columns->natts != count_) {
      elog(ERROR, "the function's SQL declaration does not match the library");
    }
    return HeapTupleGetDatum(
        heap_form_tuple(BlessTupleDesc(columns), values_.data(), is_null_.data()));
  }

 private:
  static constexpr size_t kMaxColumns = 24;

  std::array<Datum, kMaxColumns> values_{};
  std::array<bool, kMaxColumns> is_null_{};
  int count_ = 0;
};

struct Relations {
  Relation table;
  Relation index;
};

enum class Access { kReader, kOwner };

// Counts would tell a mere reader of rows that row security hides. pg_monitor includes
// pg_stat_scan_tables, whose members may count any table's rows with pgstattuple too.
bool may_inspect(Oid table, Access access) {
  if (owns_relation(table)) return true;
  if (access == Access::kOwner) return false;
  return has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES) ||
         (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
          check_enable_rls(table, InvalidOid, true) != RLS_ENABLED);
}

// Privileges are checked before any lock is taken, and the table is locked before its index.
Relations open_metric_index(Oid index_id, Access access, LOCKMODE table_lock) {
  const Oid table_id = IndexGetRelation(index_id, true);
  if (!OidIsValid(table_id)) {
    const char* name = get_rel_name(index_id);
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not an index", name != nullptr ? name : psprintf("%u", index_id)));
  }
  if (!may_inspect(table_id, access)) {
    aclcheck_error(access == Access::kOwner ? ACLCHECK_NOT_OWNER : ACLCHECK_NO_PRIV, OBJECT_TABLE,
                   get_rel_name(table_id));
  }
  const Relations opened{table_open(table_id, table_lock), index_open(index_id, AccessShareLock)};
  const char* name = RelationGetRelationName(opened.index);
  if (opened.index->rd_indam->ambuild != build_index) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a metric index", name));
  }
  if (opened.index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("index \"%s\" is partitioned", name),
            errhint("Name its partitions, which pg_partition_tree() lists."));
  }
  const char* fault = nullptr;
  if (RELATION_IS_OTHER_TEMP(opened.index)) fault = "It is another connection's temporary index.";
  if (!opened.index->rd_index->indisvalid) fault = "It is not valid.";
  if (!RelationIsPermanent(opened.index) && RecoveryInProgress())
    fault = "A standby has no unlogged data.";
  if (fault != nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot inspect index \"%s\"", name), errdetail("%s", fault));
  }
  return opened;
}

void close_relations(Relations opened, LOCKMODE table_lock) {
  index_close(opened.index, AccessShareLock);
  table_close(opened.table, table_lock);
}

// The result of metric_index_info().
ResultRow describe(Relation relation) {
  OpenIndex open(relation);
  const Meta meta = open.index.meta();
  const Census census = take_census(open.index, meta, false);
  const Sketch& sketch = open.index.sketch(meta, meta.model);
  const SketchSummary summary = sketch.summary();
  std::array<Datum, kMaxLevels> widths{};
  std::ranges::transform(sketch.levels(), widths.begin(),
                         [](Level level) { return Int32GetDatum(level.width); });
  return call_server([&] {
    ResultRow row;
    row.add_counts(
        {census.rows, census.null_rows, census.tail_rows, census.height, census.regions});
    row.add(CStringGetTextDatum(summary.name));
    for (const uint32_t value :
         {summary.pivots, meta.shape, summary.coded_dimensions, summary.splits}) {
      row.add_integer(value);
    }
    row.add_array(widths.data(), sketch.levels().size(), INT4OID);
    row.add_counts({meta.trained_rows});
    row.add(BoolGetDatum(meta.migrating != 0));
    row.add_counts({RelationGetNumberOfBlocks(relation), census.node_pages, census.code_pages,
                    census.row_pages, census.key_pages, census.model_pages, census.free_pages});
    row.add_integer(meta.version);
    return row;
  });
}

// Of an index that this release cannot read, only the size and the format's version are known.
ResultRow describe_foreign(Relation relation) {
  constexpr int kColumnsBeforePages = 13;
  constexpr int kKindsOfPages = 6;
  BufferStore store(relation);
  const uint16_t version = Pinned<Meta>(store, kMetaRef)->version;
  ResultRow row;
  row.add_nulls(kColumnsBeforePages);
  row.add_counts({call_server([&] { return RelationGetNumberOfBlocks(relation); })});
  row.add_nulls(kKindsOfPages);
  row.add_integer(version);
  return row;
}

// Verifies the index when it is constructed, and can then look up each of the table's rows in it.
class IndexCheck {
 public:
  explicit IndexCheck(Relations opened)
      : opened_(opened), open_(opened.index), digests_(verify(open_.index)) {}

  void check_table(Snapshot snapshot) {
    call_server([&] {
      IndexInfo* info = BuildIndexInfo(opened_.index);
      info->ii_Concurrent = true;  // scan only the rows that the snapshot sees
      TableScanDesc scan = table_beginscan_strat(opened_.table, snapshot, 0, nullptr, true, true);
      table_index_build_scan(opened_.table, opened_.index, info, true, false, check_row, this,
                             scan);
    });
  }

 private:
  static void check_row(Relation /*index*/, ItemPointer tid, Datum* values, bool* is_null,
                        bool /*is_alive*/, void* state) {
    auto& check = *static_cast<IndexCheck*>(state);
    call_core([&] {
      const RowDigest wanted =
          RowDigest::of(check.open_.row(tid, values, is_null), check.open_.index);
      const std::span<const RowDigest> digests = span_of(check.digests_);
      const auto found = std::ranges::lower_bound(digests, wanted.id, {}, &RowDigest::id);
      const bool is_there = found != digests.end() && found->id == wanted.id;
      if (is_there && found->hash == wanted.hash) return;
      throw_corrupt("The table's row (" + std::to_string(ItemPointerGetBlockNumber(tid)) + "," +
                    std::to_string(ItemPointerGetOffsetNumber(tid)) + ") is " +
                    (is_there ? "indexed with other values." : "not in the index."));
    });
  }

  Relations opened_;
  OpenIndex open_;
  Vector<RowDigest> digests_;
};

// On a standby no lock keeps WAL replay from changing the index during the check. An inconsistency
// there is reported as damage only if nothing was replayed meanwhile.
void check_index(Relations opened, Snapshot table_snapshot) {
  const XLogRecPtr replayed = GetXLogReplayRecPtr(nullptr);
  try {
    IndexCheck check(opened);
    if (table_snapshot != nullptr) check.check_table(table_snapshot);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::kCorrupt || GetCurrentReplayRecPtr(nullptr) == replayed ||
        !RecoveryInProgress()) {
      throw;
    }
    throw Error(ErrorKind::kConflict, "the index changed while it was being checked", "",
                "Pause recovery with pg_wal_replay_pause(), and try again.");
  }
}

// An index that was built over broken HOT chains lacks row versions that older snapshots still see,
// so it cannot be compared with the table under such a snapshot.
Snapshot snapshot_for_check(Relation index) {
  Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
  if (IsolationUsesXactSnapshot() && index->rd_index->indcheckxmin &&
      !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
                             snapshot->xmin)) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("index \"%s\" is newer than this transaction's snapshot",
                   RelationGetRelationName(index)));
  }
  return snapshot;
}

}  // namespace

METRICDB_C_FUNCTION(metricdb_last_scan) {
  const ScanReport* report = last_scan();
  if (report == nullptr) PG_RETURN_NULL();
  const SearchStats& stats = report->search;
  std::array<Datum, kMaxLevels> by_level{};
  std::ranges::transform(stats.pruned_by_level, by_level.begin(),
                         [](uint64_t rows) { return Int64GetDatum(static_cast<int64>(rows)); });
  ResultRow row;
  row.add_counts({stats.distance_calls, report->pages_read, stats.code_bytes_read,
                  stats.regions_visited, stats.rows_sifted, stats.pruned_by_filter,
                  stats.pruned_by_box, stats.pruned_by_parent_distance,
                  stats.pruned_by_covering_radius, stats.pruned_by_hyperplane,
                  std::reduce(stats.pruned_by_level.begin(), stats.pruned_by_level.end())});
  row.add_array(by_level.data(), stats.levels, INT8OID);
  row.add_counts({stats.restarts});
  return row.finish(fcinfo);
}

METRICDB_C_FUNCTION(metricdb_index_info) {
  const Relations opened = open_metric_index(PG_GETARG_OID(0), Access::kReader, AccessShareLock);
  const bool is_readable = may_describe(opened.index);
  ResultRow row = call_core_on(opened.index, [&] {
    return is_readable ? describe(opened.index) : describe_foreign(opened.index);
  });
  close_relations(opened, AccessShareLock);
  return row.finish(fcinfo);
}

METRICDB_C_FUNCTION(metricdb_index_check) {
  const LOCKMODE table_lock = RecoveryInProgress() ? AccessShareLock : ShareLock;
  const Relations opened = open_metric_index(PG_GETARG_OID(0), Access::kOwner, table_lock);
  Snapshot snapshot = PG_GETARG_BOOL(1) ? snapshot_for_check(opened.index) : nullptr;

  // Index expressions and distances run as the table's owner, as they do in a build.
  Oid caller = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&caller, &security);
  SetUserIdAndSecContext(opened.table->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
  const int settings = NewGUCNestLevel();
  require_trust(opened.index, true);
  call_core_on(opened.index, [&] {
    const ScopedContext context("metricdb check");
    check_index(opened, snapshot);
    return true;
  });
  AtEOXact_GUC(false, settings);
  SetUserIdAndSecContext(caller, security);

  if (snapshot != nullptr) UnregisterSnapshot(snapshot);
  close_relations(opened, table_lock);
  PG_RETURN_VOID();
}

}  // namespace metricdb::pg
