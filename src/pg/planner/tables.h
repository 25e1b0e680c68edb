// Questions about a table in a query, which may be a partition.
#pragma once

#include "pg/planner/nodes.h"

namespace metricdb::pg {

// The table that `table` is a partition or child of, or null.
RelOptInfo* parent_of(PlannerInfo* root, const RelOptInfo* table);

// The table that the query names: `table` itself, or its furthest parent.
RelOptInfo* top_parent_of(PlannerInfo* root, RelOptInfo* table);

// `clause` and, if it is a join clause of a partition, the parents' clauses that it was made from.
// Joins are sized and costed from those.
List* with_parents(PlannerInfo* root, const RelOptInfo* table, RestrictInfo* clause);

// True if the query joins `table`, or its parent, with another.
bool is_joined(PlannerInfo* root, const RelOptInfo* table);

// The tables of the query, but for `table` and its parents.
Relids other_tables(PlannerInfo* root, const RelOptInfo* table);

// The product of their estimated rows.
double rows_of(PlannerInfo* root, Relids tables);

// `expression`, with the columns of `table` in place of its parent's.
Node* in_terms_of(PlannerInfo* root, RelOptInfo* table, Node* expression);

// True if row security or a security barrier hides rows of `table`.
bool hides_rows(PlannerInfo* root, const RelOptInfo* table);

// True if the user could read the column at `attribute`, or all for 0, in every row.
bool may_read_all_rows(PlannerInfo* root, const RelOptInfo* table, AttrNumber attribute);

}  // namespace metricdb::pg
