// Stands for the functions that only 0.1.0 called; see sql/10_retired.sql. Its catalog names them
// all, and pg_upgrade looks each one up.
#include "pg/bridge/errors.h"

namespace metricdb::pg {

METRICDB_C_FUNCTION(metricdb_search_refuse) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("type metric_search and its operators are internal to metricdb"),
          errhint("Compare a distance with a radius, or order by it."));
  pg_unreachable();
}

METRICDB_C_FUNCTION(metricdb_search_out) { return metricdb_search_refuse(fcinfo); }
METRICDB_C_FUNCTION(metricdb_search_recheck) { return metricdb_search_refuse(fcinfo); }
METRICDB_C_FUNCTION(metricdb_within) { return metricdb_search_refuse(fcinfo); }
METRICDB_C_FUNCTION(metricdb_nearest) { return metricdb_search_refuse(fcinfo); }

}  // namespace metricdb::pg
