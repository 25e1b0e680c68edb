// INSERT, and UPDATE that is not HOT.
#include "tree/change/insert.h"

#include "pg/am/callbacks.h"
#include "pg/am/dead_rows.h"
#include "pg/am/open_index.h"
#include "pg/am/trust.h"

extern "C" {
#include <storage/predicate.h>
}

namespace metricdb::pg {

bool insert_tuple(Relation index, Datum* values, bool* is_null, ItemPointer tid, Relation table,
                  IndexUniqueCheck /*unique_check*/, bool /*is_unchanged*/, IndexInfo* info) {
  auto* open = static_cast<OpenIndex*>(info->ii_AmCache);
  // A built-in class is checked once in a statement. A user's function may be replaced during one.
  if ((open == nullptr || open->definition.traits.runs_user_code) && !begin_insert(index))
    return false;
  call_core_on(index, [&] {
    if (open == nullptr) {
      const ContextSwitch for_statement(info->ii_Context);
      info->ii_AmCache = open = make_in_context<OpenIndex>(index);
    }
    DeadRows dead_rows(*open, table);
    insert_row(open->index, open->row(tid, values, is_null), dead_rows);
    return true;
  });
  if (open->definition.traits.runs_user_code) end_insert(index);
  // The server checked for serialization conflicts before this call. A reader that has scanned the
  // index since then did not find the new row either, so the check is repeated.
  CheckForSerializableConflictIn(index, nullptr, InvalidBlockNumber);
  return false;
}

}  // namespace metricdb::pg
