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

struct Shared {
  Oid table;
  Oid index;
  bool is_concurrent;
  SharedFileSet files;
  pg_atomic_uint32 members;  // 0 until the leader knows how many workers it got
  ConditionVariable counted;
  Barrier barrier;
  pg_atomic_uint64 blocks;
  pg_atomic_uint64 tickets;
  std::array<pg_atomic_uint64, kBuildPhases> rows_done;
};

// What a member found in its share of the table.
struct Outcome {
  BuildCounts counts;
  bool has_broken_hot_chain;
};

using FileName = std::array<char, 24>;

FileName name_of(uint64_t ticket) {
  FileName name{};
  snprintf(name.data(), name.size(), UINT64_FORMAT, static_cast<uint64>(ticket));
  return name;
}

File open_shared(FileSet& set, uint64_t ticket, bool is_new) {
  return call_server([&] {
    const FileName name = name_of(ticket);
    const File file =
        is_new ? FileSetCreate(&set, name.data()) : FileSetOpen(&set, name.data(), O_RDONLY);
    if (file <= 0) {
      ereport(ERROR, errcode_for_file_access(),
              errmsg("could not open temporary file \"%s\": %m", name.data()));
    }
    return file;
  });
}

// A file of the shared set, which is deleted with the object unless it has been given up.
class SharedFile final : public ServerFile {
 public:
  SharedFile(FileSet& set, uint64_t ticket, bool is_new)
      : ServerFile(open_shared(set, ticket, is_new)), set_(&set), ticket_(ticket) {}
  ~SharedFile() override {
    if (set_ != nullptr && std::uncaught_exceptions() == 0)
      FileSetDelete(set_, name_of(ticket_).data(), false);
  }

  uint64_t give_up() {
    set_ = nullptr;
    return ticket_;
  }

 private:
  FileSet* set_;
  uint64_t ticket_;
};

class ParallelTeam final : public Team {
 public:
  ParallelTeam(Shared& shared, size_t rank, Host& host)
      : shared_(shared), rank_(rank), size_(pg_atomic_read_u32(&shared.members)), host_(host) {}

  size_t size() const override { return size_; }
  size_t rank() const override { return rank_; }

  // A member's message is in the file numbered by its rank.
  Vector<ByteVector> exchange(Bytes message, Audience audience) override {
    SharedFile own(shared_.files.fs, rank_, true);
    const uint64_t size = message.size();
    own.write(0, bytes_of(&size));
    own.write(sizeof size, message);
    meet();
    Vector<ByteVector> messages(host_);
    const bool listens = audience == Audience::kAll || rank_ == 0;
    for (size_t member = 0; listens && member < size_; ++member) {
      ServerFile file(open_shared(shared_.files.fs, member, false));
      uint64_t bytes = 0;
      file.read(0, {reinterpret_cast<uint8_t*>(&bytes), sizeof bytes});
      file.read(sizeof bytes, span_of(messages.emplace_back(bytes, kUninitialised, host_)));
    }
    meet();
    return messages;
  }

  Owned<TempFile> create_file() override {
    return make_owned<SharedFile>(host_, shared_.files.fs,
                                  size_ + pg_atomic_fetch_add_u64(&shared_.tickets, 1), true);
  }

  uint64_t hand_over(Owned<TempFile> file) override {
    return static_cast<SharedFile&>(*file).give_up();
  }

  Owned<TempFile> claim(uint64_t ticket) override {
    return make_owned<SharedFile>(host_, shared_.files.fs, ticket, false);
  }

  BlockId take_blocks(size_t count) override {
    return pg_atomic_fetch_add_u64(&shared_.blocks, static_cast<int64>(count));
  }

  void advance(BuildPhase phase, uint64_t rows, uint64_t total) override {
    const uint64_t done = pg_atomic_add_fetch_u64(&shared_.rows_done[static_cast<size_t>(phase)],
                                                  static_cast<int64>(rows));
    if (rank_ == 0) report_progress(phase, done, total);
  }

 private:
  void meet() {
    call_server(
        [&] { BarrierArriveAndWait(&shared_.barrier, WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN); });
  }

  Shared& shared_;
  size_t rank_;
  size_t size_;
  Host& host_;
};

// Returns the whole team's counts.
BuildCounts take_part(Shared& shared, ParallelTableScanDesc shared_scan, size_t rank,
                      Relation table, Relation index, IndexInfo* info) {
  TableScanDesc scan = table_beginscan_parallel(table, shared_scan);
  return call_core([&] {
    const ScopedContext context("metricdb build");
    ContextHost host;
    ParallelTeam team(shared, rank, host);
    const Outcome own{build_as_member(table, index, info, team, scan), info->ii_BrokenHotChain};
    BuildCounts total;
    for (const Outcome& outcome : gather<Outcome>(team, {&own, 1}, host)) {
      total.table_rows += outcome.counts.table_rows;
      total.index_rows += outcome.counts.index_rows;
      info->ii_BrokenHotChain |= outcome.has_broken_hot_chain;
    }
    return total;
  });
}

// The server checks the index's expressions and predicate, but not its support functions.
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
  shm_toc_estimate_chunk(&context->estimator, sizeof(Shared));
  shm_toc_estimate_chunk(&context->estimator, scan_bytes);
  shm_toc_estimate_keys(&context->estimator, 2);
  InitializeParallelDSM(context);

  std::optional<BuildCounts> counts;
  if (context->seg != nullptr) {
    auto& shared = *static_cast<Shared*>(shm_toc_allocate(context->toc, sizeof(Shared)));
    shared.table = RelationGetRelid(table);
    shared.index = RelationGetRelid(index);
    shared.is_concurrent = info->ii_Concurrent;
    SharedFileSetInit(&shared.files, context->seg);
    ConditionVariableInit(&shared.counted);
    pg_atomic_init_u32(&shared.members, 0);
    pg_atomic_init_u64(&shared.blocks, 1);
    pg_atomic_init_u64(&shared.tickets, 0);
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
      ConditionVariableBroadcast(&shared.counted);
      counts = take_part(shared, scan, 0, table, index, info);
      WaitForParallelWorkersToFinish(context);
    }
  }
  if (info->ii_Concurrent) UnregisterSnapshot(snapshot);
  DestroyParallelContext(context);
  ExitParallelMode();
  return counts;
}

extern "C" PGDLLEXPORT void metricdb_build_worker(dsm_segment* segment, shm_toc* toc) {
  auto& shared = *static_cast<Shared*>(shm_toc_lookup(toc, kSharedKey, false));
  auto* scan = static_cast<ParallelTableScanDesc>(shm_toc_lookup(toc, kScanKey, false));
  SharedFileSetAttach(&shared.files, segment);
  while (pg_atomic_fetch_add_u32(&shared.members, 0) == 0) {
    ConditionVariableSleep(&shared.counted, WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN);
  }
  ConditionVariableCancelSleep();

  // The leader's own lock modes.
  const LOCKMODE table_lock = shared.is_concurrent ? ShareUpdateExclusiveLock : ShareLock;
  const LOCKMODE index_lock = shared.is_concurrent ? RowExclusiveLock : AccessExclusiveLock;
  Relation table = table_open(shared.table, table_lock);
  Relation index = index_open(shared.index, index_lock);
  IndexInfo* info = BuildIndexInfo(index);
  info->ii_Concurrent = shared.is_concurrent;
  take_part(shared, scan, ParallelWorkerNumber + 1, table, index, info);
  index_close(index, index_lock);
  table_close(table, table_lock);
}

}  // namespace metricdb::pg
