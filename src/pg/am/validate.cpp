// Refuses operator classes and column lists that the access method cannot serve.
#include "pg/am/options.h"
#include "pg/am/tags.h"

// The core's headers come first.
#include "pg/am/callbacks.h"
#include "pg/ops/operator_class.h"

extern "C" {
#include <access/amvalidate.h>
#include <access/genam.h>
#include <access/htup_details.h>
#include <catalog/pg_amproc.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/catcache.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

// Returns what is wrong with a support function, or null.
const char* fault_of(Oid function, int number) {
  if (number == kClassProc) {
    const bool fits = check_amproc_signature(function, VOIDOID, true, 1, 1, INTERNALOID);
    return fits ? nullptr : "It must take internal and return void.";
  }
  if (number != kDistanceProc) return nullptr;
  constexpr std::array<Oid, 6> kNumbers{INT2OID,   INT4OID,   INT8OID,
                                        FLOAT4OID, FLOAT8OID, NUMERICOID};
  if (get_func_nargs(function) != 2 || get_func_retset(function) ||
      get_func_prokind(function) != PROKIND_FUNCTION ||
      std::ranges::count(kNumbers, getBaseType(get_func_rettype(function))) == 0) {
    return "A distance takes two arguments and returns a number.";
  }
  if (func_volatile(function) != PROVOLATILE_IMMUTABLE) return "A distance must be IMMUTABLE.";
  return nullptr;
}

bool check_function(Oid function, int number, int level) {
  const char* fault = fault_of(function, number);
  if (fault == nullptr) return true;
  ereport(level, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
          errmsg("function %s cannot be support function %d of a metric operator class",
                 format_procedure(function), number),
          errdetail("%s", fault));
  return false;
}

const char* column_name(Relation index, int column) {
  return NameStr(TupleDescAttr(RelationGetDescr(index), column)->attname);
}

const char* way_to_a_distance(Oid type) {
  if (type == BPCHAROID) return "index this one cast to text: ((column::text))";
  if (type == INT4OID) return "name the operator class int4_hamming_ops";
  if (type == INT2OID) return "name the operator class int2_hamming_ops";
  return "name an operator class that has a distance";
}

bool has_equality(Relation index, int column) {
  const Oid type = index->rd_opcintype[column];
  return OidIsValid(get_opfamily_member(index->rd_opfamily[column], type, type, kEqualStrategy));
}

}  // namespace

bool validate_class(Oid operator_class) {
  CatCList* functions =
      SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(get_opclass_family(operator_class)));
  bool is_valid = true;
  for (int at = 0; at < functions->n_members; ++at) {
    const auto* member =
        reinterpret_cast<Form_pg_amproc>(GETSTRUCT(&functions->members[at]->tuple));
    is_valid = check_function(member->amproc, member->amprocnum, INFO) && is_valid;
  }
  ReleaseCatCacheList(functions);
  return is_valid;
}

void adjust_members(Oid /*family*/, Oid /*operator_class*/, List* /*operators*/, List* functions) {
  for (int at = 0; at < list_length(functions); ++at) {
    const auto* member = static_cast<OpFamilyMember*>(list_nth(functions, at));
    check_function(member->object, member->number, ERROR);
  }
}

void check_columns(Relation index, const IndexInfo* info) {
  if (info->ii_ExclusionOps != nullptr) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a metric index cannot enforce an exclusion constraint"),
            errdetail("Its scans need an MVCC snapshot, which a constraint check does not have."));
  }
  const int last = IndexRelationGetNumberOfKeyAttributes(index) - 1;
  const FilterColumns filters(index);
  for (int column = 0; column < last; ++column) {
    if (const char* fault = filters[column].fault()) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("column \"%s\" cannot be a filter column of a metric index",
                     column_name(index, column)),
              errdetail("%s", fault),
              errhint("If distances are measured on this column, move it to the end."));
    }
  }
  // The index serves `=` on the key as a distance of 0.
  const Oid collation = index->rd_indcollation[last];
  if (has_equality(index, last) && OidIsValid(collation) &&
      !get_collation_isdeterministic(collation)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a metric index cannot use the nondeterministic collation of column \"%s\"",
                   column_name(index, last)),
            errhint("Add COLLATE \"C\" to the column in the index."));
  }
  if (!OidIsValid(index_getprocid(index, static_cast<AttrNumber>(last + 1), kDistanceProc))) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("column \"%s\" has no distance", column_name(index, last)),
        errdetail("The last column of a metric index is the one on which distances are measured."),
        errhint("Put filter columns first, or %s.", way_to_a_distance(index->rd_opcintype[last])));
  }
  warn_of_unused_options(index);
}

}  // namespace metricdb::pg
