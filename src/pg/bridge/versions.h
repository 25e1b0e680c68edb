// What differs between the server versions that the access method supports.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <catalog/pg_class.h>
#include <commands/vacuum.h>
#include <nodes/execnodes.h>
#include <optimizer/optimizer.h>
#include <storage/bufmgr.h>
#include <storage/smgr.h>
#include <utils/acl.h>
#include <utils/rel.h>
}

namespace metricdb::pg {

// Adds zeroed blocks to the end of a relation, which is at `from`.
inline void extend_relation(Relation relation, BlockNumber from, int count) {
#if PG_VERSION_NUM >= 160000
  smgrzeroextend(RelationGetSmgr(relation), MAIN_FORKNUM, from, count, false);
#else
  PGAlignedBlock zeros{};
  for (int at = 0; at < count; ++at) {
    smgrextend(RelationGetSmgr(relation), MAIN_FORKNUM, from + at, zeros.data, false);
  }
#endif
}

inline bool pin_if_it_holds(Buffer buffer, Relation relation, BlockNumber block) {
#if PG_VERSION_NUM >= 160000
  return ReadRecentBuffer(relation->rd_locator, MAIN_FORKNUM, block, buffer);
#else
  return ReadRecentBuffer(relation->rd_node, MAIN_FORKNUM, block, buffer);
#endif
}

// Raises an error if old_snapshot_threshold has let VACUUM remove what the snapshot could see.
inline void check_snapshot_age([[maybe_unused]] Snapshot snapshot,
                               [[maybe_unused]] Relation relation, [[maybe_unused]] ::Page page) {
#if PG_VERSION_NUM < 170000
  TestForOldSnapshot(snapshot, relation, page);
#endif
}

// How many workers a build may ask for. From 17 the server works that out itself.
inline int planned_build_workers([[maybe_unused]] Relation table, [[maybe_unused]] Relation index,
                                 [[maybe_unused]] const IndexInfo* info) {
#if PG_VERSION_NUM >= 170000
  return info->ii_ParallelWorkers;
#else
  return plan_create_index_workers(RelationGetRelid(table), RelationGetRelid(index));
#endif
}

inline void pause_vacuum() {
#if PG_VERSION_NUM >= 180000
  vacuum_delay_point(false);
#else
  vacuum_delay_point();
#endif
}

inline bool owns_relation(Oid relation) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, GetUserId());
#else
  return pg_class_ownercheck(relation, GetUserId());
#endif
}

}  // namespace metricdb::pg
