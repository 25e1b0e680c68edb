// metric_define(): writes the DDL for a user's metric. Every name in it is quoted and qualified.
#include <string_view>

#include "pg/ops/operator_class.h"
#include "pg/ops/user_function.h"

extern "C" {
#include <access/htup_details.h>
#include <access/transam.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/pg_language.h>
#include <catalog/pg_opfamily.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <commands/extension.h>
#include <executor/spi.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
#include <utils/varlena.h>
}

namespace metricdb::pg {
namespace {

struct ClassName {
  Oid schema;
  char* name;
  char* quoted;
};

// Reads the name as SQL would, with any schema and quotes. What SQL cannot read is taken literally.
ClassName parse_class_name(const char* written) {
  List* parts = NIL;
  if (!SplitIdentifierString(pstrdup(written), '.', &parts)) {
    parts = list_make1(DatumGetCString(DirectFunctionCall1(namein, CStringGetDatum(written))));
  }
  if (parts == NIL || *static_cast<char*>(llast(parts)) == '\0') {
    ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
            errmsg("the name of an operator class cannot be empty"));
  }
  ListCell* part = nullptr;
  foreach (part, parts) lfirst(part) = makeString(static_cast<char*>(lfirst(part)));
  ClassName parsed{};
  parsed.schema = QualifiedNameGetCreationNamespace(parts, &parsed.name);
  parsed.quoted = quote_qualified_identifier(get_namespace_name(parsed.schema), parsed.name);
  return parsed;
}

List* qualified(const ClassName& name) {
  return list_make2(makeString(get_namespace_name(name.schema)), makeString(name.name));
}

void run(const char* command) {
  const int status = SPI_execute(command, false, 0);
  if (status != SPI_OK_UTILITY)
    elog(ERROR, "could not run %s: %s", command, SPI_result_code_string(status));
}

// Whether the names in the function's body are resolved in the caller's search_path. If such a
// function is in SQL the planner also inlines it, and then no index matches the query.
bool needs_search_path(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->prolang;
  bool needed = language != INTERNALlanguageId && language != ClanguageId;
  bool is_null = false;
  const Datum settings = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proconfig, &is_null);
  if (!is_null) {
    ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(settings), 0, nullptr);
    for (Datum setting = 0; array_iterate(each, &setting, &is_null);) {
      if (std::string_view(TextDatumGetCString(setting)).starts_with("search_path="))
        needed = false;
    }
  }
  ReleaseSysCache(tuple);
  return needed;
}

// The caller's present search_path, and then the function's own schema. pg_temp comes last, so that
// no user can override a name with a temporary object.
const char* resolved_search_path(Oid function) {
  StringInfoData path;
  initStringInfo(&path);
  ListCell* schema = nullptr;
  List* schemas = list_append_unique_oid(fetch_search_path(false), get_func_namespace(function));
  foreach (schema, schemas) {
    if (isAnyTempNamespace(lfirst_oid(schema))) continue;
    appendStringInfo(&path, "%s, ", quote_identifier(get_namespace_name(lfirst_oid(schema))));
  }
  return psprintf("%spg_temp", path.data);
}

// Runs ALTER FUNCTION with the clause, and tells the user why.
void alter_function(Oid function, const char* clause, const char* reason) {
  const char* command =
      psprintf("ALTER FUNCTION %s %s", format_procedure_qualified(function), clause);
  const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
  const bool foreign =
      OidIsValid(extension) && !(creating_extension && extension == CurrentExtensionObject);
  if (foreign || function < FirstNormalObjectId) {
    ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
            errmsg("distance function %s needs %s, but belongs to PostgreSQL or an extension",
                   format_procedure(function), clause),
            errdetail("A change to it would not survive pg_dump."),
            errhint("Wrap it in a function of your own."));
  }
  run(command);
  ereport(NOTICE, errmsg("ran %s", command), errdetail("%s", reason));
}

// Creates support function 3, and returns its name. Its body mentions the distance function only to
// record a dependency, so that DROP FUNCTION ... CASCADE removes both.
const char* create_properties_function(const ClassName& name, Oid function, double relaxation,
                                       double tolerance) {
  const oidvector* no_arguments = buildoidvector(nullptr, 0);
  const char* chosen = makeObjectName(name.name, nullptr, "properties");
  for (int attempt = 1;
       SearchSysCacheExists3(PROCNAMEARGSNSP, CStringGetDatum(chosen),
                             PointerGetDatum(no_arguments), ObjectIdGetDatum(name.schema));
       ++attempt) {
    chosen = makeObjectName(name.name, nullptr, psprintf("properties%d", attempt));
  }
  const char* quoted = quote_qualified_identifier(get_namespace_name(name.schema), chosen);
  run(psprintf(
      "CREATE FUNCTION %s() RETURNS pg_catalog.float8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE "
      "RETURN CASE WHEN %s::pg_catalog.regprocedure IS NOT NULL THEN "
      "'{%.17g,%.17g}'::pg_catalog.float8[] END",
      quoted, quote_literal_cstr(format_procedure_qualified(function)), relaxation, tolerance));
  return quoted;
}

// Checks the function, and makes it STRICT and pins its search_path where needed.
DistanceSignature prepare_function(Oid function) {
  const DistanceSignature signature = check_signature(function);
  check_immutable(function);
  if (!signature.strict) {
    alter_function(function, "STRICT",
                   "The index puts a NULL value at a NULL distance, so the function must too.");
  }
  if (needs_search_path(function)) {
    alter_function(
        function, psprintf("SET search_path = %s", resolved_search_path(function)),
        "This keeps the planner from inlining the function, and lets it run in any connection.");
  }
  return signature;
}

void create_class(const ClassName& name, Oid function, double relaxation, double tolerance) {
  const char* type = format_type_be_qualified(prepare_function(function).argument);
  const char* command =
      psprintf("CREATE OPERATOR CLASS %s FOR TYPE %s USING metric AS FUNCTION %d (%s, %s) %s",
               name.quoted, type, kDistanceProc, type, type, format_procedure_qualified(function));
  if (relaxation != 1 || tolerance != kDefaultTolerance) {
    command = psprintf("%s, FUNCTION %d (%s, %s) %s()", command, kPropertiesProc, type, type,
                       create_properties_function(name, function, relaxation, tolerance));
  }
  run(command);

  // The class is dropped with its function, which would otherwise leave an empty family behind.
  const ObjectAddress family{
      OperatorFamilyRelationId,
      get_opfamily_oid(get_index_am_oid("metric", false), qualified(name), false), 0};
  const ObjectAddress distance{ProcedureRelationId, function, 0};
  deleteDependencyRecordsForClass(family.classId, family.objectId, ProcedureRelationId,
                                  DEPENDENCY_AUTO);
  recordDependencyOn(&family, &distance, DEPENDENCY_AUTO);
}

}  // namespace

METRICDB_C_FUNCTION(metricdb_define) {
  for (int i = 0; i < PG_NARGS(); ++i) {
    if (PG_ARGISNULL(i)) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("argument %d of metric_define cannot be NULL", i + 1));
    }
  }
  const ClassName name = parse_class_name(TextDatumGetCString(PG_GETARG_DATUM(0)));
  const double relaxation = PG_GETARG_FLOAT8(2);
  const double tolerance = PG_GETARG_FLOAT8(3);
  check_metric_properties(relaxation, tolerance);
  const Oid function = PG_GETARG_OID(1);
  const Oid existing = get_opclass_oid(get_index_am_oid("metric", false), qualified(name), true);
  SPI_connect();
  if (OidIsValid(existing)) {
    if (!PG_GETARG_BOOL(4)) {
      ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
              errmsg("operator class %s already exists", name.quoted),
              errhint("Pass if_not_exists => true, or run DROP OPERATOR CLASS %s USING metric.",
                      name.quoted));
    }
    ereport(NOTICE, errcode(ERRCODE_DUPLICATE_OBJECT),
            errmsg("operator class %s already exists, skipping", name.quoted));
    // In a script that is run again, CREATE OR REPLACE FUNCTION has just reset these attributes.
    if (distance_of(existing) == function) prepare_function(function);
  } else {
    if (!superuser()) {
      ereport(
          ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("must be superuser to define a metric"),
          errhint(
              "Ask a superuser to run metric_define. Any role may then use the operator class."));
    }
    create_class(name, function, relaxation, tolerance);
  }
  SPI_finish();
  return CStringGetTextDatum(name.quoted);
}

}  // namespace metricdb::pg
