#include "pg/planner/metric_index.h"
#include "pg/planner/planner.h"
#include "pg/planner/row_counts.h"

extern "C" {
#include <optimizer/cost.h>
}

namespace metricdb::pg {

void estimate_cost(PlannerInfo* root, IndexPath* path, double /*loop_count*/, Cost* startup_cost,
                   Cost* total_cost, Selectivity* selectivity, double* correlation, double* pages) {
  const IndexOptInfo* info = path->indexinfo;
  *selectivity = 1;
  for (const IndexClause* clause : Each<IndexClause>(path->indexclauses)) {
    *selectivity *= scan_selectivity(root, info->rel, clause->rinfo);
  }
  *correlation = 0;
  *pages = info->pages * *selectivity;
  *startup_cost = 0.1 * cpu_operator_cost * info->tuples;
  if (path->indexclauses == NIL && path->indexorderbys == NIL) {
    *startup_cost = disable_cost;
#if PG_VERSION_NUM >= 180000
    path->path.disabled_nodes = 2;
#endif
  }
  *total_cost = *startup_cost + *selectivity * info->tuples * 10 * cpu_index_tuple_cost;
}

}  // namespace metricdb::pg
