// Adds the internal operators to each new class, so that its author names only a distance.
#include "pg/ops/operator_class.h"
#include "pg/planner/metric_index.h"
#include "pg/planner/planner.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <catalog/catalog.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/pg_am.h>
#include <catalog/pg_amop.h>
#include <catalog/pg_opclass.h>
#include <catalog/pg_operator.h>
#include <catalog/pg_opfamily.h>
#include <commands/defrem.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

// Where the extension's objects are, whatever the search path.
Oid extension_schema(Oid access_method) {
  HeapTuple row = SearchSysCache1(AMOID, ObjectIdGetDatum(access_method));
  if (row == nullptr) elog(ERROR, "cache lookup failed for access method %u", access_method);
  const Oid handler = reinterpret_cast<Form_pg_am>(GETSTRUCT(row))->amhandler;
  ReleaseSysCache(row);
  return get_func_namespace(handler);
}

bool has_member(List* members, int number) {
  for (const OpFamilyMember* member : Each<OpFamilyMember>(members)) {
    if (member->number == number) return true;
  }
  return false;
}

void depend(Oid member, Oid catalog, Oid object, DependencyType type) {
  const ObjectAddress from{AccessMethodOperatorRelationId, member, 0};
  const ObjectAddress to{catalog, object, 0};
  recordDependencyOn(&from, &to, type);
}

// Records what CREATE OPERATOR CLASS would for an OPERATOR item. So the member goes with its class,
// and pg_dump lists it there.
void add_member(Oid family, Oid operator_class, uint16 strategy, const char* name) {
  const Oid method = get_index_am_oid("metric", false);
  const Oid schema = extension_schema(method);
  const Oid search_type = GetSysCacheOid2(
      TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("metric_search"), ObjectIdGetDatum(schema));
  const Oid op = GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name),
                                 ObjectIdGetDatum(ANYELEMENTOID), ObjectIdGetDatum(search_type),
                                 ObjectIdGetDatum(schema));
  if (!OidIsValid(op)) elog(ERROR, "operator %s of extension metricdb is missing", name);
  if (OidIsValid(get_opfamily_member(family, ANYELEMENTOID, search_type, int16(strategy)))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
            errmsg("an operator family of access method metric holds only one distance's class"),
            errhint("Leave out FAMILY."));
  }
  const bool orders = strategy == kOrderStrategy;
  const Oid sort_family =
      orders ? get_opclass_family(GetDefaultOpClass(FLOAT8OID, BTREE_AM_OID)) : InvalidOid;

  Relation catalog = table_open(AccessMethodOperatorRelationId, RowExclusiveLock);
  const Oid member = GetNewOidWithIndex(catalog, AccessMethodOperatorOidIndexId, Anum_pg_amop_oid);
  Datum values[Natts_pg_amop] = {};
  bool nulls[Natts_pg_amop] = {};
  values[Anum_pg_amop_oid - 1] = ObjectIdGetDatum(member);
  values[Anum_pg_amop_amopfamily - 1] = ObjectIdGetDatum(family);
  values[Anum_pg_amop_amoplefttype - 1] = ObjectIdGetDatum(ANYELEMENTOID);
  values[Anum_pg_amop_amoprighttype - 1] = ObjectIdGetDatum(search_type);
  values[Anum_pg_amop_amopstrategy - 1] = UInt16GetDatum(strategy);
  values[Anum_pg_amop_amoppurpose - 1] = CharGetDatum(orders ? AMOP_ORDER : AMOP_SEARCH);
  values[Anum_pg_amop_amopopr - 1] = ObjectIdGetDatum(op);
  values[Anum_pg_amop_amopmethod - 1] = ObjectIdGetDatum(method);
  values[Anum_pg_amop_amopsortfamily - 1] = ObjectIdGetDatum(sort_family);
  CatalogTupleInsert(catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
  table_close(catalog, RowExclusiveLock);

  depend(member, OperatorRelationId, op, DEPENDENCY_NORMAL);
  depend(member, OperatorClassRelationId, operator_class, DEPENDENCY_INTERNAL);
  if (orders) depend(member, OperatorFamilyRelationId, sort_family, DEPENDENCY_NORMAL);
}

}  // namespace

void add_scan_operators(Oid family, Oid operator_class, List* operators, List* functions) {
  if (!OidIsValid(operator_class) || !has_member(functions, kDistanceProc)) return;
  // A dump names them itself.
  if (!has_member(operators, kWithinStrategy)) {
    add_member(family, operator_class, kWithinStrategy, "<@@");
  }
  if (!has_member(operators, kOrderStrategy)) {
    add_member(family, operator_class, kOrderStrategy, "<@@>");
  }
}

}  // namespace metricdb::pg
