// A build with parallel workers. They exchange everything through temporary files, and share only a
// few hundred bytes of memory.
#include "pg/am/build.h"
#include "pg/am/temp_file.h"
#include "pg/bridge/memory.h"
#include "pg/bridge/versions.h"
#include "pg/ops/operator_class.h"

extern "C" {
#include <access/parallel.h>
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/index.h>
#include <catalog/pg_proc.h>
#include <storage/barrier.h>
#include <storage/condition_variable.h>
#include <storage/sharedfileset.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
#include <utils/wait_event.h>
}

namespace metricdb::pg {
namespace {

constexpr uint64 kSharedKey = 1;
constexpr uint64 kScanKey = 2;

// In dynamic shared memory.
struct SharedState {
  Oid table;
  Oid index;
  bool is_concurrent;
  SharedFileSet files;
  pg_atomic_uint32 members;  // 0 until the leader knows how many workers it got
  ConditionVariable members_known;
  Barrier barrier;
  pg_atomic_uint64 next_block;
  pg_atomic_uint64 files_created;
  std::array<pg_atomic_uint64, kBuildPhases> rows_done;
};

// What a member found in its share of the table.
struct ScanResult {
  BuildCounts counts;
  bool has_broken_hot_chain;
};

using FileName = std::array<char, 24>;

FileName name_of(uint64_t ticket) {
  FileName name{};
  snprintf(name.data(), name.size(), UINT64_FORMAT, static_cast<uint64>(ticket));
  return name;
}

// A file that any member can open by its ticket. It is deleted with the object, unless it is kept.
class SharedFile final : public ServerFile {
 public:
  enum class Access { kCreate, kRead };

  SharedFile(ContextHost& host, FileSet& set, uint64_t ticket, Access access)
      : ServerFile(host,
                   [&] {
                     const FileName name = name_of(ticket);
                     return access == Access::kCreate
                                ? BufFileCreateFileSet(&set, name.data())
                                : BufFileOpenFileSet(&set, name.data(), O_RDONLY, false);
                   }),
        set_(set),
        ticket_(ticket) {}

  ~SharedFile() override {
    if (is_kept_ || std::uncaught_exceptions() > 0) return;
    HOLD_INTERRUPTS();  // a cancellation must not jump out of a destructor
    BufFileDeleteFileSet(&set_, name_of(ticket_).data(), true);
    RESUME_INTERRUPTS();
  }

  // Leaves the file for another member to delete, and returns its ticket.
  uint64_t keep() {
    is_kept_ = true;
    return ticket_;
  }

 private:
  FileSet& set_;
  uint64_t ticket_;
  bool is_kept_ = false;
};

class ParallelTeam final : public Team {
 public:
  ParallelTeam(SharedState& shared, size_t rank, ContextHost& host)
      : shared_(shared), rank_(rank), size_(pg_atomic_read_u32(&shared.members)), host_(host) {}

  size_t size() const override { return size_; }
  size_t rank() const override { return rank_; }

  // A member writes its message to the file whose ticket is its rank.
  Vector<ByteVector> exchange(Bytes message, Audience audience) override {
    SharedFile own(host_, shared_.files.fs, rank_, SharedFile::Access::kCreate);
    const uint64_t size = message.size();
    own.write(0, bytes_of(&size));
    own.write(sizeof size, message);
    wait_for_all();
    Vector<ByteVector> messages(host_);
    const bool listens = audience == Audience::kAll || rank_ == 0;
    for (size_t member = 0; listens && member < size_; ++member) {
      SharedFile file(host_, shared_.files.fs, member, SharedFile::Access::kRead);
      file.keep();
      uint64_t bytes = 0;
      file.read(0, {reinterpret_cast<uint8_t*>(&bytes), sizeof bytes});
      file.read(sizeof bytes, span_of(messages.emplace_back(bytes, kUninitialised, host_)));
    }
    wait_for_all();
    return messages;
  }

  Owned<TempFile> create_file() override {
    const uint64_t ticket = size_ + pg_atomic_fetch_add_u64(&shared_.files_created, 1);
    return make_owned<SharedFile>(host_, host_, shared_.files.fs, ticket,
                                  SharedFile::Access::kCreate);
  }

  uint64_t hand_over(Owned<TempFile> file) override {
    return static_cast<SharedFile&>(*file).keep();
  }

  Owned<TempFile> claim(uint64_t ticket) override {
    return make_owned<SharedFile>(host_, host_, shared_.files.fs, ticket,
                                  SharedFile::Access::kRead);
  }

  BlockId take_blocks(size_t count) override {
    return pg_atomic_fetch_add_u64(&shared_.next_block, static_cast<int64>(count));
  }

  void advance(BuildPhase phase, uint64_t rows, uint64_t total) override {
    const uint64_t done = pg_atomic_add_fetch_u64(&shared_.rows_done[static_cast<size_t>(phase)],
                                                  static_cast<int64>(rows));
    if (rank_ == 0) report_progress(phase, done, total);
  }

 private:
  void wait_for_all() {
    call_server(
        [&] { BarrierArriveAndWait(&shared_.barrier, WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN); });
  }

  SharedState& shared_;
  size_t rank_;
  size_t size_;
  ContextHost& host_;
};

// Does one member's part of the build. Returns the whole team's counts.
BuildCounts build_share(SharedState& shared, ParallelTableScanDesc shared_scan, size_t rank,
                        Relation table, Relation index, IndexInfo* info) {
  TableScanDesc scan = table_beginscan_parallel(table, shared_scan);
  return call_core([&] {
    const ScopedContext context("metricdb build");
    ContextHost host;
    ParallelTeam team(shared, rank, host);
    const ScanResult own{build_as_member(table, index, info, team, scan), info->ii_BrokenHotChain};
    BuildCounts total;
    for (const ScanResult& result : gather<ScanResult>(team, {&own, 1}, host)) {
      total.table_rows += result.counts.table_rows;
      total.index_rows += result.counts.index_rows;
      info->ii_BrokenHotChain |= result.has_broken_hot_chain;
    }
    return total;
  });
}

// The server checks that the index's expressions and predicate are parallel safe, but not that its
// support functions are.
int workers_for(Relation table, Relation index, IndexInfo* info) {
  const auto column = static_cast<AttrNumber>(IndexRelationGetNumberOfKeyAttributes(index));
  for (uint16 number = 1; number <= kSupportProcs; ++number) {
    const Oid function = index_getprocid(index, column, number);
    if (OidIsValid(function) && number != kClassProc && func_parallel(function) != PROPARALLEL_SAFE)
      return 0;
  }
  return planned_build_workers(table, index, info);
}

}  // namespace

std::optional<BuildCounts> build_in_parallel(Relation table, Relation index, IndexInfo* info) {
  const int workers = workers_for(table, index, info);
  if (workers == 0) return std::nullopt;

  EnterParallelMode();
  ParallelContext* context = CreateParallelContext("metricdb", "metricdb_build_worker", workers);
  Snapshot snapshot =
      info->ii_Concurrent ? RegisterSnapshot(GetTransactionSnapshot()) : SnapshotAny;
  const Size scan_bytes = table_parallelscan_estimate(table, snapshot);
  shm_toc_estimate_chunk(&context->estimator, sizeof(SharedState));
  shm_toc_estimate_chunk(&context->estimator, scan_bytes);
  shm_toc_estimate_keys(&context->estimator, 2);
  InitializeParallelDSM(context);

  std::optional<BuildCounts> counts;
  if (context->seg != nullptr) {
    auto& shared = *static_cast<SharedState*>(shm_toc_allocate(context->toc, sizeof(SharedState)));
    shared.table = RelationGetRelid(table);
    shared.index = RelationGetRelid(index);
    shared.is_concurrent = info->ii_Concurrent;
    SharedFileSetInit(&shared.files, context->seg);
    ConditionVariableInit(&shared.members_known);
    pg_atomic_init_u32(&shared.members, 0);
    pg_atomic_init_u64(&shared.next_block, 1);
    pg_atomic_init_u64(&shared.files_created, 0);
    for (pg_atomic_uint64& rows : shared.rows_done) pg_atomic_init_u64(&rows, 0);
    auto* scan = static_cast<ParallelTableScanDesc>(shm_toc_allocate(context->toc, scan_bytes));
    table_parallelscan_initialize(table, scan, snapshot);
    shm_toc_insert(context->toc, kSharedKey, &shared);
    shm_toc_insert(context->toc, kScanKey, scan);

    LaunchParallelWorkers(context);
    WaitForParallelWorkersToAttach(context);
    if (context->nworkers_launched > 0) {
      BarrierInit(&shared.barrier, context->nworkers_launched + 1);
      pg_atomic_exchange_u32(&shared.members, context->nworkers_launched + 1);
      ConditionVariableBroadcast(&shared.members_known);
      counts = build_share(shared, scan, 0, table, index, info);
      WaitForParallelWorkersToFinish(context);
    }
  }
  if (info->ii_Concurrent) UnregisterSnapshot(snapshot);
  DestroyParallelContext(context);
  ExitParallelMode();
  return counts;
}

extern "C" PGDLLEXPORT void metricdb_build_worker(dsm_segment* segment, shm_toc* toc) {
  auto& shared = *static_cast<SharedState*>(shm_toc_lookup(toc, kSharedKey, false));
  auto* scan = static_cast<ParallelTableScanDesc>(shm_toc_lookup(toc, kScanKey, false));
  SharedFileSetAttach(&shared.files, segment);
  // Adding 0 reads with a memory barrier, so the leader's BarrierInit() is visible afterwards.
  while (pg_atomic_fetch_add_u32(&shared.members, 0) == 0) {
    ConditionVariableSleep(&shared.members_known, WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN);
  }
  ConditionVariableCancelSleep();

  // The leader's own lock modes.
  const LOCKMODE table_lock = shared.is_concurrent ? ShareUpdateExclusiveLock : ShareLock;
  const LOCKMODE index_lock = shared.is_concurrent ? RowExclusiveLock : AccessExclusiveLock;
  Relation table = table_open(shared.table, table_lock);
  Relation index = index_open(shared.index, index_lock);
  IndexInfo* info = BuildIndexInfo(index);
  info->ii_Concurrent = shared.is_concurrent;
  build_share(shared, scan, ParallelWorkerNumber + 1, table, index, info);
  index_close(index, index_lock);
  table_close(table, table_lock);
}

}  // namespace metricdb::pg
