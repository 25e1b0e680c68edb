// Replaces the server's guess that a range keeps a third of the rows.
//
// The server sizes tables before any hook can see their clauses. So the estimate goes into the
// clause's cached selectivity, and the counts that were derived from the guess are corrected.
#pragma once

#include "pg/planner/ranges.h"

namespace metricdb::pg {

// Sets the selectivity of the clause of each Range. For `may_sample`, see estimate_range().
void estimate_ranges(PlannerInfo* root, const MetricIndex& index, List* ranges, bool may_sample);

// Corrects the rows of `table`, of its paths and of its parents.
void correct_rows(PlannerInfo* root, RelOptInfo* table);

// The same once the alternatives of an OR have been estimated.
void correct_union_rows(PlannerInfo* root, RelOptInfo* table, RestrictInfo* clause);

// Corrects the rows of scans of `table` that are given the values of `outer`.
void correct_parameterized_rows(PlannerInfo* root, RelOptInfo* table, Relids outer);

// The share of the rows of `table` that one scan's `clause` keeps.
Selectivity scan_selectivity(PlannerInfo* root, const RelOptInfo* table, RestrictInfo* clause);

}  // namespace metricdb::pg
