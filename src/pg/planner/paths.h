// Builds every path that searches a metric index by distance.
#pragma once

#include "pg/planner/conditions.h"
#include "pg/planner/ordering.h"

namespace metricdb::pg {

// What one query offers one index.
struct IndexUse {
  MetricIndex index;
  List* ranges;   // of Range, from restrictions and from joins
  List* filters;  // of IndexClause, likewise
  std::optional<Ordering> ordering;
};

IndexUse match_index(PlannerInfo* root, IndexOptInfo* info);

// Adds range scans, their bitmap and parameterised forms, and the ordered scan.
void add_index_paths(PlannerInfo* root, const IndexUse& use);

// Adds a bitmap scan for each OR of ranges. `uses` lists the table's IndexUse.
void add_union_paths(PlannerInfo* root, RelOptInfo* table, List* uses);

}  // namespace metricdb::pg
