// VACUUM, and the listing of rows that CREATE INDEX CONCURRENTLY asks for.
#include "tree/change/vacuum.h"

#include "tree/page/census.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/am/open_index.h"
#include "pg/am/trust.h"
#include "pg/bridge/versions.h"

namespace metricdb::pg {
namespace {

// Gives the core the server's test for dead rows, and its cost-based delay.
class Vacuum final : public VacuumHooks {
 public:
  explicit Vacuum(IndexVacuumInfo* info, IndexBulkDeleteCallback callback = nullptr,
                  void* state = nullptr)
      : open_(info->index), callback_(callback), state_(state) {
    open_.store.strategy = info->strategy;
  }

  const Index& index() const { return open_.index; }

  // Compacting needs new pages. On a full disk the table's VACUUM has to finish all the same.
  void compact_if_there_is_room() {
    try {
      compact(index(), *this);
    } catch (const ServerError&) {
      const char* cause = open_.store.dismiss_failure_to_grow();
      if (cause == nullptr) throw;
      call_server([&] {
        ereport(WARNING, errcode(ERRCODE_DISK_FULL),
                errmsg("could not compact metric index \"%s\"",
                       RelationGetRelationName(open_.relation)),
                errdetail_internal("%s", cause),
                errhint("Free some disk space, and run VACUUM again."));
      });
    }
  }

  bool is_dead(RowId id) override {
    ItemPointerData tid = tid_of(id);
    return call_server([&] { return callback_(&tid, state_); });
  }

  void pause() override {
    call_server([] { pause_vacuum(); });
  }

 private:
  OpenIndex open_;
  IndexBulkDeleteCallback callback_;
  void* state_;
};

IndexBulkDeleteResult* or_new(IndexBulkDeleteResult* stats) {
  return stats != nullptr ? stats : static_cast<IndexBulkDeleteResult*>(palloc0(sizeof *stats));
}

}  // namespace

IndexBulkDeleteResult* bulk_delete(IndexVacuumInfo* info, IndexBulkDeleteResult* stats,
                                   IndexBulkDeleteCallback is_dead, void* state) {
  if (!begin_vacuum(info->index)) return stats;
  stats = or_new(stats);
  stats->tuples_removed += call_core_on(info->index, [&] {
    const ScopedContext context("metricdb vacuum");
    Vacuum vacuum(info, is_dead, state);
    return static_cast<double>(remove_dead_rows(vacuum.index(), vacuum));
  });
  return stats;
}

IndexBulkDeleteResult* vacuum_cleanup(IndexVacuumInfo* info, IndexBulkDeleteResult* stats) {
  if (info->analyze_only || !begin_vacuum(info->index)) return stats;
  stats = or_new(stats);
  stats->num_pages = RelationGetNumberOfBlocks(info->index);
  return call_core_on(info->index, [&] {
    const ScopedContext context("metricdb vacuum");
    Vacuum vacuum(info);
    vacuum.compact_if_there_is_room();
    const Census census = take_census(vacuum.index(), vacuum.index().meta(), false);
    stats->num_index_tuples = static_cast<double>(census.rows);
    stats->pages_deleted = stats->pages_free = census.free_pages;
    return stats;
  });
}

}  // namespace metricdb::pg
