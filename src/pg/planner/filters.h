// The conditions of a query that an index's filter columns can apply.
#pragma once

#include <optional>

#include "pg/planner/metric_index.h"

namespace metricdb::pg {

struct Filter {
  RestrictInfo* clause;
  int column;  // from 0
  uint16 strategy;
  int flags;  // of its ScanKey
  Oid type;   // of the value, or of its elements
  Oid collation;
  Node* value;    // null for IS NULL
  bool is_exact;  // but for colliding hashes, the index keeps just the rows that pass
};

// Matches comparisons, IN, IS [NOT] NULL, tests of a boolean, and @>, && and = ANY on an array.
std::optional<Filter> match_filter(PlannerInfo* root, const MetricIndex& index,
                                   RestrictInfo* clause);

// The join clauses that a scan of the index's table could apply, given the other tables' values.
List* movable_join_clauses(PlannerInfo* root, const MetricIndex& index);

}  // namespace metricdb::pg
