// Loads the library, and describes the access method.
#include "pg/exec/scan_node.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/am/options.h"
#include "pg/exec/join_node.h"
#include "pg/ops/operator_class.h"
#include "pg/planner/planner.h"

extern "C" {
#include <commands/vacuum.h>

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier): the server's name
void _PG_init() {
  metricdb::pg::define_options();
  metricdb::pg::register_scan_node();
  metricdb::pg::register_join_node();
  metricdb::pg::install_planner_hooks();
}
}

namespace metricdb::pg {

METRICDB_C_FUNCTION(metricdb_handler) {
  IndexAmRoutine* am = makeNode(IndexAmRoutine);
  am->amsupport = kSupportProcs;
  am->amcanorderbyop = true;  // for the operator that dumps of 0.1.0 name; see sql/10_retired.sql
  am->amcanmulticol = true;
  am->amoptionalkey = true;
  am->amsearcharray = true;
#if PG_VERSION_NUM >= 170000
  am->amcanbuildparallel = true;
#endif
  am->amparallelvacuumoptions = VACUUM_OPTION_PARALLEL_BULKDEL | VACUUM_OPTION_PARALLEL_CLEANUP;

  am->ambuild = build_index;
  am->ambuildempty = build_empty_index;
  am->ambuildphasename = build_phase_name;
  am->aminsert = insert_tuple;
  am->ambulkdelete = bulk_delete;
  am->amvacuumcleanup = vacuum_cleanup;
  am->amcostestimate = estimate_cost;
  am->amoptions = parse_options;
  am->amvalidate = validate_class;
  am->amadjustmembers = adjust_members;
  am->ambeginscan = begin_scan;
  am->amrescan = restart_scan;
  am->amgettuple = next_tuple;
  am->amgetbitmap = fill_bitmap;
  am->amendscan = end_scan;
  PG_RETURN_POINTER(am);
}

}  // namespace metricdb::pg
