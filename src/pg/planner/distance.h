// Recognises an index's distance in an expression, however it is spelled.
#pragma once

#include <optional>

#include "pg/planner/metric_index.h"
#include "pg/planner/score.h"

namespace metricdb::pg {

// An expression whose value is a score of distance(the metric's column, query).
struct Measure {
  Node* query;  // has one value for a whole scan
  Score score;
  bool keeps_order;
  Node* cap;         // if set, distances above it come out as any value above it
  bool query_first;  // set only for a distance that may round by argument order
  Node* call;        // the call of the distance within the expression
};

std::optional<Measure> match_measure(PlannerInfo* root, const MetricIndex& index, Node* expression);

// True if `expression` has one value for a whole scan of `table`.
bool is_fixed_for_scan(PlannerInfo* root, const RelOptInfo* table, Node* expression);

}  // namespace metricdb::pg
