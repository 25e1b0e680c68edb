// The MetricScan node, which runs every search by distance.
#pragma once

#include "pg/exec/row_finder.h"

namespace metricdb::pg {

// Called once, when the library is loaded.
void register_scan_node();

struct ScanView {
  const ScanSpec& spec;
  const SearchModel& model;
  RowFinder& finder;
};

// Nothing unless `node` is an ordered MetricScan.
std::optional<ScanView> as_ordered_scan(PlanState* node);

}  // namespace metricdb::pg
