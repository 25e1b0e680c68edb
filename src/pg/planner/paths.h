// Chooses which searches of a table's metric indexes to offer the planner.
#pragma once

#include "pg/planner/filters.h"
#include "pg/planner/ordering.h"
#include "pg/planner/ranges.h"

namespace metricdb::pg {

// What one query offers one index.
struct IndexUse {
  MetricIndex index;
  List* ranges;   // of Range, from restrictions and from joins
  List* filters;  // of Filter, likewise
  std::optional<Ordering> ordering;
};

IndexUse match_index(PlannerInfo* root, IndexOptInfo* info);

// Adds scans for ranges, for ORs of ranges and for the ordering. `uses` lists the table's IndexUse.
void add_scan_paths(PlannerInfo* root, RelOptInfo* table, List* uses);

}  // namespace metricdb::pg
