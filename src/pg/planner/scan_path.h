// Turns a choice of conditions into a MetricScan: its description, its cost and its plan.
#pragma once

#include "pg/planner/alternative.h"
#include "pg/planner/filters.h"
#include "pg/planner/ranges.h"
#include "pg/planner/spec_builder.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace metricdb::pg {

// One search of one index.
struct SearchChoice {
  const MetricIndex* index;
  List* ranges;   // of Range
  List* filters;  // of Filter
};

struct ScanChoice {
  List* searches = NIL;                // of SearchChoice: one, or one for each arm of `either`
  RestrictInfo* either = nullptr;      // an OR
  const Ordering* ordering = nullptr;  // for a single search
  Relids outer = nullptr;              // the tables whose values the scan is given
  bool serves_join = false;            // it is for a MetricJoinSearch
};

// Null if a join's other conditions guard an operand, and the scan cannot test them.
CustomPath* make_scan_path(PlannerInfo* root, RelOptInfo* table, const ScanChoice& choice,
                           const Baseline& baseline);

// Null unless `path` is a MetricScan's.
ScanSpec* spec_of(Path* path);

}  // namespace metricdb::pg
