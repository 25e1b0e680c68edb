#include "pg/ops/operator_class.h"

// The core's headers come first.
#include "pg/planner/metric_index.h"
#include "pg/planner/planner.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_amproc.h>
#include <utils/catcache.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {

bool is_metric_index(const IndexOptInfo* info) {
  return reinterpret_cast<void*>(info->amcostestimate) == reinterpret_cast<void*>(estimate_cost);
}

MetricIndex describe_index(IndexOptInfo* info) {
  const int column = info->nkeycolumns - 1;
  const Oid family = info->opfamily[column];
  const Oid type = info->opcintype[column];
  MetricIndex index{info, column, get_opfamily_proc(family, type, type, kDistanceProc), NIL,
                    &traits_of(family, type)};

  // Only a built-in class can tell its spellings apart, which it does by the query's type.
  CatCList* functions = SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(family));
  for (int i = 0; i < functions->n_members; ++i) {
    const auto* row = reinterpret_cast<Form_pg_amproc>(GETSTRUCT(&functions->members[i]->tuple));
    if (row->amprocnum == kDistanceProc && (index.is_built_in() || row->amproc == index.distance)) {
      index.spellings = lappend_oid(index.spellings, row->amproc);
    }
  }
  ReleaseSysCacheList(functions);
  return index;
}

}  // namespace metricdb::pg
