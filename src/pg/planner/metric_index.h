// What the catalogs say of a metric index, for one planning run.
#pragma once

#include <optional>

#include "pg/planner/nodes.h"

extern "C" {
#include <utils/relcache.h>
}

namespace metricdb::pg {

// The internal operators, which carry a Search into a scan.
inline constexpr uint16 kWithinStrategy = 2;
inline constexpr uint16 kOrderStrategy = 3;

struct MetricIndex {
  IndexOptInfo* info;
  int column;  // the metric's, from 0; those before it are filters
  Oid distance;
  List* spellings;  // of Oid: the distance, and the family's other support functions 1
  bool built_in;    // false for a user's metric
  Oid within_operator;
  Oid order_operator;

  RelOptInfo* table() const { return info->rel; }
  // The column or expression at `position`.
  Node* key(int position) const {
    return as_node(list_nth_node(TargetEntry, info->indextlist, position)->expr);
  }
};

bool is_metric_index(const IndexOptInfo* info);
bool is_metric_index(Relation index);

// Requires is_metric_index(info).
MetricIndex describe_index(IndexOptInfo* info);

}  // namespace metricdb::pg
