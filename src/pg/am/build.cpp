// CREATE INDEX.
#include "tree/build/build.h"

// The core's headers come first.
#include "pg/am/build.h"
#include "pg/am/open_index.h"
#include "pg/am/temp_file.h"
#include "pg/am/trust.h"

extern "C" {
#include <access/tableam.h>
#include <catalog/index.h>
#include <catalog/pg_proc.h>
#include <commands/progress.h>
#include <common/pg_prng.h>
#include <pgstat.h>
}

namespace metricdb::pg {
namespace {

// In the order of BuildPhase, after the scan of the table.
constexpr std::array kPhaseNames{"scanning table", "training", "coding rows", "loading regions"};
constexpr int64 kScanPhase = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1;

// The team of a build that has no parallel workers.
class Backend final : public SerialTeam {
 public:
  explicit Backend(ContextHost& host) : SerialTeam(host), context_host_(host) {}

  Owned<TempFile> create_file() override {
    return make_owned<ServerFile>(host_, context_host_, [] { return BufFileCreateTemp(false); });
  }

  void advance(BuildPhase phase, uint64_t rows, uint64_t total) override {
    report_progress(phase, done_[static_cast<size_t>(phase)] += rows, total);
  }

 private:
  ContextHost& context_host_;
  std::array<uint64_t, kBuildPhases> done_{};
};

// One process's state while it scans the table.
struct Member {
  Member(Relation index, Team& team)
      : open(index), builder(open.index, team, size_t{1024} * maintenance_work_mem / team.size()) {}

  OpenIndex open;
  Builder builder;
  BuildCounts counts;
};

void add_row(Relation /*index*/, ItemPointer tid, Datum* values, bool* is_null, bool /*is_alive*/,
             void* state) {
  auto& member = *static_cast<Member*>(state);
  call_core([&] { member.builder.add(member.open.row(tid, values, is_null)); });
  ++member.counts.index_rows;
}

BuildCounts build_alone(Relation table, Relation index, IndexInfo* info) {
  return call_core([&] {
    const ScopedContext context("metricdb build");
    ContextHost host;
    Backend backend(host);
    return build_as_member(table, index, info, backend, nullptr);
  });
}

void write_empty_meta(Relation index, ForkNumber fork) {
  Meta meta = empty_meta(pg_prng_uint64(&pg_global_prng_state), FilterColumns(index).tag_count());
  meta.model_version = model_version_of(index);
  write_first_page(index, fork, meta.header);
}

}  // namespace

BuildCounts build_as_member(Relation table, Relation index, IndexInfo* info, Team& team,
                            TableScanDesc scan) {
  Member member(index, team);
  member.counts.table_rows = call_server([&] {
    return table_index_build_scan(table, index, info, true, team.rank() == 0, add_row, &member,
                                  scan);
  });
  member.builder.finish();
  return member.counts;
}

void report_progress(BuildPhase phase, uint64_t rows_done, uint64_t rows) {
  constexpr std::array kFields{PROGRESS_CREATEIDX_SUBPHASE, PROGRESS_CREATEIDX_TUPLES_DONE,
                               PROGRESS_CREATEIDX_TUPLES_TOTAL};
  const std::array<int64, 3> values{kScanPhase + 1 + static_cast<int64>(phase),
                                    static_cast<int64>(rows_done), static_cast<int64>(rows)};
  pgstat_progress_update_multi_param(kFields.size(), kFields.data(), values.data());
}

IndexBuildResult* build_index(Relation table, Relation index, IndexInfo* info) {
  check_columns(index, info);
  auto* result = static_cast<IndexBuildResult*>(palloc0(sizeof(IndexBuildResult)));
  if (const Oid function = user_function_of(index); OidIsValid(function)) {
    // TRUNCATE, CLUSTER and VACUUM FULL rebuild indexes, and must not fail because of one.
    if (ReindexIsProcessingIndex(RelationGetRelid(index)) &&
        func_volatile(function) != PROVOLATILE_IMMUTABLE) {
      write_empty_meta(index, MAIN_FORKNUM);
      leave_unbuilt(index);
      result->heap_tuples = table->rd_rel->reltuples;
      return result;
    }
    check_user_class(index, IndexRelationGetNumberOfKeyAttributes(index) - 1);
  }
  write_empty_meta(index, MAIN_FORKNUM);
  pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, kScanPhase);
  std::optional<BuildCounts> counts = build_in_parallel(table, index, info);
  if (!counts) counts = build_alone(table, index, info);
  *result = {counts->table_rows, counts->index_rows};
  return result;
}

void build_empty_index(Relation index) { write_empty_meta(index, INIT_FORKNUM); }

char* build_phase_name(int64 phase) {
  if (phase == PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE) return pstrdup("initializing");
  const auto at = static_cast<size_t>(phase - kScanPhase);
  return at < kPhaseNames.size() ? pstrdup(kPhaseNames[at]) : nullptr;
}

}  // namespace metricdb::pg
