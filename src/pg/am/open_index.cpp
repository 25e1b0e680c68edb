#include "pg/am/open_index.h"

#include "pg/am/options.h"
#include "pg/am/sketch_cache.h"
#include "pg/am/tags.h"

namespace metricdb::pg {
namespace {

int metric_column(Relation index) { return IndexRelationGetNumberOfKeyAttributes(index) - 1; }

}  // namespace

OpenIndex::OpenIndex(Relation relation)
    : relation(relation),
      store(relation),
      definition(*call_server([&] { return &definition_of(relation, metric_column(relation)); })),
      operator_class(definition.open(relation, metric_column(relation), host)),
      index{store,
            host,
            operator_class->metric(),
            operator_class->sketches(),
            connection_sketches(),
            options_of(relation),
            static_cast<size_t>(metric_column(relation)),
            relation->rd_rel->relfilenode} {}

NewRow OpenIndex::row(ItemPointer tid, const Datum* values, const bool* is_null) {
  if (row_context_ == nullptr) row_context_ = make_context("metricdb row", host.context());
  MemoryContextReset(row_context_);
  const ContextSwitch in_row_context(row_context_);
  NewRow row{.id = row_id_of(tid)};
  const size_t last = index.filter_columns;
  for (size_t at = 0; at < last; ++at) {
    row.tags[at] =
        is_null[at] ? kNullTag
                    : call_server([&] { return tag_of(values[at], relation->rd_opcintype[at]); });
  }
  if (!is_null[last]) row.key = operator_class->key(values[last]);
  return row;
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
