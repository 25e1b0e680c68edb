// What keeps a search from evaluating something that a sequential scan would not reach.
//
// A scan computes `v <-> txt::real[]` only for rows that the conditions before it have passed, so
// those may guard it against an error. A search needs its query before it has any row.
#pragma once

#include <optional>

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// False only if evaluating `expression` certainly raises no error.
bool may_fail(const PlannerInfo* root, Node* expression);

// The same for what the joins compute from the rows of `table`.
bool joins_may_fail(PlannerInfo* root, RelOptInfo* table);

// The conditions of the join that has `clause` that do not read `table`, as in
// `LEFT JOIN items ON kind = 'vector' AND …`. A scan that is given the values of `outer` tests them
// first. Nothing if there is one that it cannot test, or if it scans a partition.
std::optional<List*> guards_of(const PlannerInfo* root, const RelOptInfo* table,
                               const RestrictInfo* clause, Relids outer);

// The select list, conditions, policies and generated rows of a query.
Node* expressions_of(const Query* query);

// True if `expression`, or a subquery in it, calls a volatile function.
bool has_volatile_part(const PlannerInfo* root, Node* expression);

// True if `expression` has a subquery that two nodes of a plan must not take turns to evaluate.
//
// The server keeps a hash table of such a subquery for each node, but only one flag to say that the
// values of an outer query have changed. The first node to see the flag clears it.
bool has_unshareable_subplan(const PlannerInfo* root, Node* expression);

// True if a LIMIT of this query, or of one around it, may differ from one rescan to the next.
// Incremental Sort fails if such a limit is NULL first and a number later.
bool has_varying_limit(const PlannerInfo* root);

}  // namespace metricdb::pg
