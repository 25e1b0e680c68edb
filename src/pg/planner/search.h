// How a distance condition or an ordering travels from the planner to the scan.
//
//   column <@@  metric_within(query, bound, search)
//   column <@@> metric_nearest(query, limit, offset, search)
//
// The last argument is a constant of the private type metric_search, which SQL cannot write. It
// holds what the planner knows. The functions add what only the executor knows.
#pragma once

#include "pg/planner/distance.h"
#include "pg/planner/planner.h"
#include "pg/planner/score.h"

namespace metricdb::pg {

struct OrderedSearch {
  bool nan_and_null_first;
  bool may_approximate;
  bool filtered;           // a filter or a join may drop rows
  double planned_results;  // stands in for a LIMIT that the scan is not given; 0 if unknown
  double rows_per_result;  // above 1 if filters and joins drop rows
  double read_ahead;       // rows fetched after the last result

  // 0 if `results` is.
  double expected_rows(double results) const {
    return results > 0 ? results * rows_per_result + read_ahead : 0;
  }
};

Expr* make_range_key(const MetricIndex& index, const Measure& measure, Comparison comparison,
                     Node* bound);

// `sort_type` is that of the sort key, by which the server looks up an operator that it never uses
// on an exact scan. `limit` and `offset` may be null.
Expr* make_order_key(const MetricIndex& index, const Measure& measure, Node* limit, Node* offset,
                     Oid sort_type, const OrderedSearch& search);

// The search inside the result of make_order_key().
OrderedSearch& search_of_order_key(Node* key);

// Subjects the scan with this key to `budget`, from its next start.
void attach_budget(ScanKey order_key, RowBudget* budget);

}  // namespace metricdb::pg
