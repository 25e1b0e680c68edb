// What the catalogs say of a metric index, for one planning run.
#pragma once

#include "pg/ops/class_traits.h"
#include "pg/planner/nodes.h"

namespace metricdb::pg {

struct MetricIndex {
  IndexOptInfo* info;
  int column;  // the metric's, from 0; those before it are filters
  Oid distance;
  List* spellings;  // of Oid: the distance, and the family's other support functions 1
  const ClassTraits* traits;

  RelOptInfo* table() const { return info->rel; }
  bool is_built_in() const { return !traits->runs_user_code; }
  // The column or expression at `position`.
  Node* key(int position) const {
    return as_node(list_nth_node(TargetEntry, info->indextlist, position)->expr);
  }
};

bool is_metric_index(const IndexOptInfo* info);

// Requires is_metric_index(info).
MetricIndex describe_index(IndexOptInfo* info);

}  // namespace metricdb::pg
