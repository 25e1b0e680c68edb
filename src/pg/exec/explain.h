// What EXPLAIN shows of a MetricScan.
#pragma once

#include "pg/exec/row_finder.h"

extern "C" {
#include <commands/explain.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
}

namespace metricdb::pg {

void explain_scan(CustomScanState* node, const Operands& operands, const ScanTotals& totals,
                  List* ancestors, ExplainState* output);

// Says which ways produced the rows: "index", or "index (7 loops), table (3 loops)".
struct WayCount {
  const char* name;
  int64 loops;
};
void explain_ways(std::initializer_list<WayCount> ways, ExplainState* output);

}  // namespace metricdb::pg
