// A metric index opened for the core, for the length of a statement.
#pragma once

#include "tree/page/index.h"

// The core's headers come first.
#include "pg/am/buffer_store.h"
#include "pg/am/tags.h"
#include "pg/bridge/memory.h"
#include "pg/ops/operator_class.h"

extern "C" {
#include <storage/itemptr.h>
}

namespace metricdb::pg {

// Takes its memory from the current context. If that is deleted it needs no destructor.
class OpenIndex {
 public:
  explicit OpenIndex(Relation relation);
  OpenIndex(const OpenIndex&) = delete;
  OpenIndex& operator=(const OpenIndex&) = delete;

  // Validates an index tuple's values. The result is valid until the next call.
  NewRow row(ItemPointer tid, const Datum* values, const bool* is_null);

  // The address of a row that is to be fetched. Throws if the table has no such block. The caller
  // has the table locked.
  ItemPointerData tid_in_table(RowId id);

  Relation relation;
  ContextHost host;
  BufferStore store;
  const ClassDefinition& definition;
  Owned<OperatorClass> operator_class;
  FilterColumns filter_columns;
  Index index;

 private:
  MemoryContext row_context_ = nullptr;
  BlockNumber table_blocks_ = 0;  // at least so many; the lock keeps the table from shrinking
};

inline RowId row_id_of(ItemPointer tid) {
  return RowId{ItemPointerGetBlockNumberNoCheck(tid)} << 16 |
         ItemPointerGetOffsetNumberNoCheck(tid);
}

// Throws if the id, which comes from a page, cannot be a row's.
ItemPointerData tid_of(RowId id);

// Makes an object that lives until the current memory context is deleted.
template <class T, class... Args>
T* make_in_context(Args&&... args) {
  ContextHost host;
  return make_owned<T>(host, std::forward<Args>(args)...).release();
}

void name_damaged_index(void* relation);

// call_core() for work on an index, which names it if it turns out to be damaged.
template <class Body>
auto call_core_on(Relation relation, Body body) {
  ErrorContextCallback naming{error_context_stack, name_damaged_index, relation};
  error_context_stack = &naming;
  const auto result = call_core(body);
  error_context_stack = naming.previous;
  return result;
}

}  // namespace metricdb::pg
