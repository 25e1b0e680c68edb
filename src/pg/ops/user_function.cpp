#include "pg/ops/user_function.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
}

namespace metricdb::pg {
namespace {

[[noreturn]] void refuse(Oid function, const char* fault, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
          errmsg("distance function %s %s", format_procedure(function), fault),
          errhint("%s", hint));
  pg_unreachable();
}

}  // namespace

DistanceSignature check_signature(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("function with OID %u does not exist", function));
  }
  const auto* form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple));
  const Oid* arguments = form->proargtypes.values;
  if (form->prokind != PROKIND_FUNCTION || form->proretset) {
    refuse(function, "must be a plain function that returns one value",
           "Aggregates, window functions, procedures and set-returning functions cannot serve.");
  }
  if (form->pronargs != 2 || arguments[0] != arguments[1] || OidIsValid(form->provariadic)) {
    refuse(function, "must take two arguments of one type",
           "Wrap it in a function of two values. A composite type can hold several columns.");
  }
  if (get_typtype(arguments[0]) == TYPTYPE_PSEUDO) {
    refuse(function, "must take a concrete type", "Wrap it in a function of the column's type.");
  }
  const DistanceSignature signature{arguments[0], form->prorettype, form->proisstrict};
  const Oid result = signature.result;
  if (result != INT2OID && result != INT4OID && result != INT8OID && result != FLOAT4OID &&
      result != FLOAT8OID) {
    refuse(function,
           psprintf("must return an integer or a floating-point number, not %s",
                    format_type_be(result)),
           "Declare it RETURNS double precision.");
  }
  ReleaseSysCache(tuple);
  return signature;
}

void check_immutable(Oid function) {
  if (func_volatile(function) != PROVOLATILE_IMMUTABLE) {
    refuse(
        function, "must be IMMUTABLE",
        psprintf("If its result depends on its arguments alone, run ALTER FUNCTION %s IMMUTABLE.",
                 format_procedure(function)));
  }
}

void check_metric_properties(double relaxation, double tolerance) {
  if (!std::isfinite(relaxation) || relaxation < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("relaxation must be a finite number of at least 1, not %g", relaxation));
  }
  if (std::isnan(tolerance) || tolerance < 0 || tolerance >= 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("tolerance must be at least 0 and below 1, not %g", tolerance),
            errhint("It is the function's rounding error as a share of the greatest distance in "
                    "the data."));
  }
}

}  // namespace metricdb::pg
