// What builds with and without workers have in common.
#pragma once

#include "tree/build/team.h"

// The core's headers come first.
#include "pg/am/callbacks.h"

extern "C" {
#include <access/tableam.h>
}

namespace metricdb::pg {

struct BuildCounts {
  double table_rows = 0;
  double index_rows = 0;
};

// Does this process's part of a build, inside call_core(). `scan` is its share of a parallel scan
// of the table, or null to scan all of it.
BuildCounts build_as_member(Relation table, Relation index, IndexInfo* info, Team& team,
                            TableScanDesc scan);

void report_progress(BuildPhase phase, uint64_t rows_done, uint64_t rows);

// Returns nothing, and leaves the index untouched, if the table is too small for a parallel build
// or no worker is available.
std::optional<BuildCounts> build_in_parallel(Relation table, Relation index, IndexInfo* info);

}  // namespace metricdb::pg
