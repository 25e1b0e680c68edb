// INSERT, and UPDATE that is not HOT.
#include "tree/change/insert.h"

#include "pg/am/callbacks.h"
#include "pg/am/open_index.h"

extern "C" {
#include <storage/predicate.h>
}

namespace metricdb::pg {

bool insert_tuple(Relation index, Datum* values, bool* is_null, ItemPointer tid, Relation /*table*/,
                  IndexUniqueCheck /*unique_check*/, bool /*is_unchanged*/, IndexInfo* info) {
  return call_core_on(index, [&] {
    if (info->ii_AmCache == nullptr) {
      const ContextSwitch for_statement(info->ii_Context);
      info->ii_AmCache = make_in_context<OpenIndex>(index);
    }
    auto& open = *static_cast<OpenIndex*>(info->ii_AmCache);
    insert_row(open.index, open.row(tid, values, is_null));
    // The server checks for conflicts before it calls here, which misses a reader who came since.
    call_server([&] { CheckForSerializableConflictIn(index, nullptr, InvalidBlockNumber); });
    return false;
  });
}

}  // namespace metricdb::pg
