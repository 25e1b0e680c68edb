// The access method's callbacks, a file for each family.
#pragma once

#include "pg/bridge/server.h"

extern "C" {
#include <access/amapi.h>
#include <nodes/execnodes.h>
}

namespace metricdb::pg {

// build.cpp
IndexBuildResult* build_index(Relation table, Relation index, IndexInfo* info);
void build_empty_index(Relation index);
char* build_phase_name(int64 phase);

// insert.cpp
bool insert_tuple(Relation index, Datum* values, bool* is_null, ItemPointer tid, Relation table,
                  IndexUniqueCheck unique_check, bool is_unchanged, IndexInfo* info);

// scan.cpp
IndexScanDesc begin_scan(Relation index, int keys, int orderings);
void restart_scan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orderings,
                  int ordering_count);
bool next_tuple(IndexScanDesc scan, ScanDirection direction);
int64 fill_bitmap(IndexScanDesc scan, TIDBitmap* bitmap);
void end_scan(IndexScanDesc scan);

// vacuum.cpp
IndexBulkDeleteResult* bulk_delete(IndexVacuumInfo* info, IndexBulkDeleteResult* stats,
                                   IndexBulkDeleteCallback is_dead, void* state);
IndexBulkDeleteResult* vacuum_cleanup(IndexVacuumInfo* info, IndexBulkDeleteResult* stats);

// validate.cpp
bool validate_class(Oid operator_class);
void adjust_members(Oid family, Oid operator_class, List* operators, List* functions);
// Raises an error unless the columns are filters and then one metric.
void check_columns(Relation index, const IndexInfo* info);

}  // namespace metricdb::pg
