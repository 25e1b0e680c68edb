// CREATE INDEX.
#include "tree/build.h"

#include "pg/am/callbacks.h"
#include "pg/am/open_index.h"

extern "C" {
#include <access/tableam.h>
#include <commands/progress.h>
#include <commands/tablespace.h>
#include <common/pg_prng.h>
#include <pgstat.h>
#include <storage/fd.h>
}

namespace metricdb::pg {
namespace {

// In the order of BuildPhase, after the scan of the table.
constexpr std::array kPhaseNames{"scanning table", "training", "coding rows", "loading regions"};
constexpr int64 kScanPhase = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1;

// The server deletes the file if the transaction aborts.
class ServerFile final : public TempFile {
 public:
  ServerFile()
      : file_(call_server([] {
          PrepareTempTablespaces();
          return OpenTemporaryFile(false);
        })) {}
  ServerFile(const ServerFile&) = delete;
  ServerFile& operator=(const ServerFile&) = delete;
  ~ServerFile() override {
    if (std::uncaught_exceptions() == 0) FileClose(file_);
  }

  void write(uint64_t offset, Bytes bytes) override {
    transfer(offset, const_cast<uint8_t*>(bytes.data()), bytes.size(), true);
  }

  void read(uint64_t offset, std::span<uint8_t> to) override {
    transfer(offset, to.data(), to.size(), false);
  }

 private:
  void transfer(uint64_t offset, uint8_t* bytes, size_t size, bool is_write) const {
    constexpr size_t kMostAtOnce = size_t{16} << 20;
    call_server([&] {
      for (size_t done = 0; done < size;) {
        CHECK_FOR_INTERRUPTS();
        char* at = reinterpret_cast<char*>(bytes + done);
        const int count = static_cast<int>(std::min(size - done, kMostAtOnce));
        const auto place = static_cast<off_t>(offset + done);
        const auto moved = is_write ? FileWrite(file_, at, count, place, WAIT_EVENT_BUFFILE_WRITE)
                                    : FileRead(file_, at, count, place, WAIT_EVENT_BUFFILE_READ);
        if (moved <= 0) {
          ereport(ERROR, errcode_for_file_access(),
                  errmsg("could not %s temporary file \"%s\": %m", is_write ? "write" : "read",
                         FilePathName(file_)));
        }
        done += moved;
      }
    });
  }

  File file_;
};

class IndexBuild final : public TempFiles, public BuildProgress {
 public:
  explicit IndexBuild(Relation index)
      : open_(index),
        builder_(open_.index, *this, static_cast<size_t>(maintenance_work_mem) * 1024) {}

  IndexBuildResult run(Relation table, IndexInfo* info) {
    pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, kScanPhase);
    const double table_rows = call_server([&] {
      return table_index_build_scan(table, open_.relation, info, true, true, add_row, this,
                                    nullptr);
    });
    builder_.finish(*this);
    return {table_rows, static_cast<double>(rows_)};
  }

  Owned<TempFile> create() override { return make_owned<ServerFile>(open_.host); }

  void report(BuildPhase phase, uint64_t rows_done, uint64_t rows) override {
    constexpr std::array kFields{PROGRESS_CREATEIDX_SUBPHASE, PROGRESS_CREATEIDX_TUPLES_DONE,
                                 PROGRESS_CREATEIDX_TUPLES_TOTAL};
    const std::array<int64, 3> values{kScanPhase + 1 + static_cast<int64>(phase),
                                      static_cast<int64>(rows_done), static_cast<int64>(rows)};
    pgstat_progress_update_multi_param(kFields.size(), kFields.data(), values.data());
  }

 private:
  static void add_row(Relation /*index*/, ItemPointer tid, Datum* values, bool* is_null,
                      bool /*is_alive*/, void* state) {
    auto& build = *static_cast<IndexBuild*>(state);
    call_core([&] { build.builder_.add(build.open_.row(tid, values, is_null)); });
    ++build.rows_;
  }

  OpenIndex open_;
  Builder builder_;
  uint64_t rows_ = 0;
};

void write_empty_meta(Relation index, ForkNumber fork) {
  const Meta meta = empty_meta(pg_prng_uint64(&pg_global_prng_state),
                               IndexRelationGetNumberOfKeyAttributes(index) - 1);
  write_first_page(index, fork, meta.header);
}

}  // namespace

IndexBuildResult* build_index(Relation table, Relation index, IndexInfo* info) {
  check_columns(index, info);
  write_empty_meta(index, MAIN_FORKNUM);
  auto* result = static_cast<IndexBuildResult*>(palloc(sizeof(IndexBuildResult)));
  *result = call_core([&] {
    const ScopedContext context("metricdb build");
    return IndexBuild(index).run(table, info);
  });
  return result;
}

void build_empty_index(Relation index) { write_empty_meta(index, INIT_FORKNUM); }

char* build_phase_name(int64 phase) {
  if (phase == PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE) return pstrdup("initializing");
  const auto at = static_cast<size_t>(phase - kScanPhase);
  return at < kPhaseNames.size() ? pstrdup(kPhaseNames[at]) : nullptr;
}

}  // namespace metricdb::pg
