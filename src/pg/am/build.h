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

// Runs one member's part, inside call_core(). `scan` is its share of a parallel scan, or null.
BuildCounts build_as_member(Relation table, Relation index, IndexInfo* info, Team& team,
                            TableScanDesc scan);

void report_progress(BuildPhase phase, uint64_t rows_done, uint64_t rows);

// Returns nothing, having done nothing, if there are no workers to be had or worth having.
std::optional<BuildCounts> build_in_parallel(Relation table, Relation index, IndexInfo* info);

}  // namespace metricdb::pg
