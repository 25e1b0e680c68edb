#include "pg/am/last_scan.h"

extern "C" {
#include <catalog/partition.h>
#include <utils/rel.h>
#include <utils/rls.h>
}

namespace metricdb::pg {
namespace {

ScanReport last_report;
Oid last_table = InvalidOid;

}  // namespace

void set_last_scan(const ScanReport* report, Relation table) {
  last_table = report != nullptr ? RelationGetRelid(table) : InvalidOid;
  if (report != nullptr) last_report = *report;
}

const ScanReport* last_scan() {
  if (!OidIsValid(last_table)) return nullptr;
  const List* tables = lappend_oid(get_partition_ancestors(last_table), last_table);
  for (int at = 0; at < list_length(tables); ++at) {
    if (check_enable_rls(list_nth_oid(tables, at), InvalidOid, true) == RLS_ENABLED) return nullptr;
  }
  return &last_report;
}

}  // namespace metricdb::pg
