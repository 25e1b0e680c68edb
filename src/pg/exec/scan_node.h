// The MetricScan node, which runs every search by distance.
#pragma once

#include "pg/exec/row_finder.h"

namespace metricdb::pg {

// Called once, when the library is loaded.
void register_scan_node();

// Null unless `node` is a MetricScan.
RowFinder* finder_of(PlanState* node);

}  // namespace metricdb::pg
