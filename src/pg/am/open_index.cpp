#include "pg/am/open_index.h"

#include "pg/am/options.h"
#include "pg/am/sketch_cache.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_am.h>
#include <storage/bufmgr.h>
}

namespace metricdb::pg {
namespace {

int metric_column(Relation index) { return IndexRelationGetNumberOfKeyAttributes(index) - 1; }

}  // namespace

OpenIndex::OpenIndex(Relation relation)
    : relation(relation),
      store(relation),
      definition(*call_server([&] { return &definition_of(relation, metric_column(relation)); })),
      operator_class(definition.open(relation, metric_column(relation), host)),
      filter_columns(call_server([&] { return FilterColumns(relation); })),
      index{store,
            host,
            operator_class->metric(),
            operator_class->sketches(),
            connection_sketches(),
            options_of(relation),
            filter_columns.tag_count(),
            filter_columns.tag_kinds(),
            relation->rd_rel->relfilenode} {}

NewRow OpenIndex::row(ItemPointer tid, const Datum* values, const bool* is_null) {
  if (row_context_ == nullptr) row_context_ = make_context("metricdb row", host.context());
  MemoryContextReset(row_context_);
  const ContextSwitch in_row_context(row_context_);
  NewRow row{.id = row_id_of(tid)};
  const size_t last = filter_columns.size();
  if (last > 0) call_server([&] { filter_columns.make_tags(values, is_null, row.tags); });
  if (!is_null[last]) row.key = operator_class->key(values[last]);
  return row;
}

ItemPointerData OpenIndex::tid_in_table(RowId id) {
  const ItemPointerData tid = tid_of(id);
  const BlockNumber block = ItemPointerGetBlockNumber(&tid);
  if (block < table_blocks_) return tid;
  table_blocks_ = call_server([&] {
    Relation table = table_open(relation->rd_index->indrelid, NoLock);
    // Other table access methods may number their rows as they like.
    const bool is_heap = table->rd_rel->relam == HEAP_TABLE_AM_OID;
    const BlockNumber blocks = is_heap ? RelationGetNumberOfBlocks(table) : InvalidBlockNumber;
    table_close(table, NoLock);
    return blocks;
  });
  expect(block < table_blocks_, "A row's address lies beyond the end of the table.");
  return tid;
}

ItemPointerData tid_of(RowId id) {
  ItemPointerData tid;
  const auto block = static_cast<BlockNumber>(id >> 16);
  const auto offset = static_cast<OffsetNumber>(id);
  // Asked for the invalid block, the buffer manager would extend the table.
  expect(BlockNumberIsValid(block) && OffsetNumberIsValid(offset), "A row's address is not valid.");
  ItemPointerSet(&tid, block, offset);
  return tid;
}

void name_damaged_index(void* relation) {
  if (geterrcode() != ERRCODE_INDEX_CORRUPTED) return;
  errcontext("index \"%s\"", RelationGetRelationName(static_cast<Relation>(relation)));
}

}  // namespace metricdb::pg
