// The plan that a scan runs if it does not use the metric index: the one that the server would have
// chosen with no such index.
#pragma once

#include "pg/planner/ordering.h"

namespace metricdb::pg {

// Copies of the server's own paths for a table, taken before any of ours can displace them.
struct Baseline {
  List* paths;    // cheapest first
  Path* partial;  // a parallel sequential scan, or null
};

Baseline baseline_of(const RelOptInfo* table);

struct AlternativePlan {
  Alternative kind = Alternative::kTable;
  Path* child = nullptr;  // returns the ctid of each row that passes
  Cost cost = 0;          // of reading the rows, for kIndex
  int processes = 1;
};

// For a scan with these parameters. A child sorts by `ordering` unless that is null. `may_be_wide`
// says that the search may have to read much of the table, which is when a parallel plan is worth
// keeping ready.
AlternativePlan choose_alternative(PlannerInfo* root, const Baseline& baseline,
                                   const ParamPathInfo* parameters, const Ordering* ordering,
                                   bool may_be_wide);

}  // namespace metricdb::pg
