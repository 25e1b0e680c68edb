#include "pg/planner/metric_index.h"

#include "pg/ops/operator_class.h"
#include "pg/planner/planner.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_amop.h>
#include <catalog/pg_amproc.h>
#include <utils/catcache.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

// Visits a family's rows of pg_amop or pg_amproc.
template <class Row, class Visit>
void for_each_member(SysCacheIdentifier cache, Oid family, Visit visit) {
  CatCList* rows = SearchSysCacheList1(cache, ObjectIdGetDatum(family));
  for (int i = 0; i < rows->n_members; ++i) {
    visit(*reinterpret_cast<const Row*>(GETSTRUCT(&rows->members[i]->tuple)));
  }
  ReleaseSysCacheList(rows);
}

}  // namespace

bool is_metric_index(const IndexOptInfo* info) {
  return reinterpret_cast<void*>(info->amcostestimate) == reinterpret_cast<void*>(estimate_cost);
}

bool is_metric_index(Relation index) { return index->rd_indam->amcostestimate == estimate_cost; }

MetricIndex describe_index(IndexOptInfo* info) {
  MetricIndex index{};
  index.info = info;
  index.column = info->nkeycolumns - 1;
  const Oid family = info->opfamily[index.column];
  const Oid type = info->opcintype[index.column];

  for_each_member<FormData_pg_amproc>(AMPROCNUM, family, [&](const FormData_pg_amproc& row) {
    const bool own = row.amproclefttype == type && row.amprocrighttype == type;
    if (row.amprocnum == kClassProc && own) index.built_in = true;
    if (row.amprocnum != kDistanceProc) return;
    if (own) index.distance = row.amproc;
    index.spellings = lappend_oid(index.spellings, row.amproc);
  });
  // Only a built-in class can tell its spellings apart, which it does by the query's type.
  if (!index.built_in) index.spellings = list_make1_oid(index.distance);

  for_each_member<FormData_pg_amop>(AMOPSTRATEGY, family, [&](const FormData_pg_amop& row) {
    if (row.amopstrategy == kWithinStrategy) index.within_operator = row.amopopr;
    if (row.amopstrategy == kOrderStrategy) index.order_operator = row.amopopr;
  });
  return index;
}

}  // namespace metricdb::pg
