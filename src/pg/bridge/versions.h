// What differs between the server versions that the access method supports.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <access/gist_private.h>
#include <catalog/pg_class.h>
#include <commands/vacuum.h>
#include <nodes/execnodes.h>
#include <optimizer/optimizer.h>
#include <storage/bufmgr.h>
#if PG_VERSION_NUM >= 170000
#include <storage/read_stream.h>
#endif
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

// Brings blocks into shared buffers, with their reads combined or in flight together. Before 17 it
// only advises the kernel to read them.
inline void read_blocks(Relation relation, [[maybe_unused]] BufferAccessStrategy strategy,
                        std::span<const BlockNumber> blocks) {
#if PG_VERSION_NUM >= 170000
  const auto next_block = [](ReadStream* /*stream*/, void* state, void* /*buffer_data*/) {
    auto& rest = *static_cast<std::span<const BlockNumber>*>(state);
    return rest.empty() ? InvalidBlockNumber : std::exchange(rest, rest.subspan(1)).front();
  };
  const int flags = READ_STREAM_FULL | (strategy != nullptr ? READ_STREAM_MAINTENANCE : 0);
  ReadStream* stream =
      read_stream_begin_relation(flags, strategy, relation, MAIN_FORKNUM, next_block, &blocks, 0);
  for (Buffer buffer; (buffer = read_stream_next_buffer(stream, nullptr)) != InvalidBuffer;) {
    ReleaseBuffer(buffer);
  }
  read_stream_end(stream);
#else
  for (const BlockNumber block : blocks) PrefetchBuffer(relation, MAIN_FORKNUM, block);
#endif
}

// Pins the buffer, unless it has been given to another block.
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

// Makes a standby end the snapshots that do not see `transaction`, before it replays further.
// Generic WAL cannot say that. GiST has a record that does, and changes no page.
inline void log_snapshot_conflict(Relation index, [[maybe_unused]] Relation table,
                                  TransactionId transaction) {
  const FullTransactionId next = ReadNextFullTransactionId();
  const TransactionId age = XidFromFullTransactionId(next) - transaction;
  const FullTransactionId full = FullTransactionIdFromU64(U64FromFullTransactionId(next) - age);
#if PG_VERSION_NUM >= 160000
  gistXLogPageReuse(index, table, 0, full);
#else
  gistXLogPageReuse(index, 0, full);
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
