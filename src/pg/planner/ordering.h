// ORDER BY distance: whether an index gives that order, and how many rows will be fetched.
#pragma once

#include "pg/planner/distance.h"

namespace metricdb::pg {

// The query's first sort key, where that is a score of the index's distance.
struct Ordering {
  PathKey* key;
  Oid type;
  Measure measure;
};

std::optional<Ordering> match_ordering(PlannerInfo* root, const MetricIndex& index);

// The ordering key of a scan with `clauses`. Null if the scan would misplace NULLs.
Expr* make_ordering(PlannerInfo* root, const MetricIndex& index, const Ordering& ordering,
                    List* clauses);

// Tells the ordered scans of a join how many of their rows make one of the join's `rows`.
void expect_join_rows(PlannerInfo* root, double rows);

}  // namespace metricdb::pg
