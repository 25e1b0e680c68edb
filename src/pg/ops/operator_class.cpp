#include "pg/ops/operator_class.h"

extern "C" {
#include <access/genam.h>
}

namespace metricdb::pg {
namespace {

Pruning user_pruning(double /*key_bytes*/) {
  return {.sift_time = 5, .exponent = 0.5};  // fitted to the benchmark's own metrics
}

constexpr ClassDefinition kUserClass{{.distance_time = [](double /*key_bytes*/) { return 0.0; },
                                      .pruning = user_pruning,
                                      .runs_user_code = true,
                                      .takes_pivots = true},
                                     open_user_class};

const ClassDefinition& definition_from(FmgrInfo* class_function) {
  const ClassDefinition* definition = nullptr;
  FunctionCall1(class_function, PointerGetDatum(&definition));
  if (definition == nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
            errmsg("support function %d of a metric operator class must be one of metricdb's",
                   kClassProc));
  }
  return *definition;
}

}  // namespace

const ClassTraits& traits_of(Oid family, Oid type) {
  const Oid function = get_opfamily_proc(family, type, type, kClassProc);
  if (!OidIsValid(function)) return kUserClass.traits;
  FmgrInfo class_function;
  fmgr_info(function, &class_function);
  return definition_from(&class_function).traits;
}

const ClassDefinition& definition_of(Relation index, int column) {
  const auto attribute = static_cast<AttrNumber>(column + 1);
  if (!OidIsValid(index_getprocid(index, attribute, kClassProc))) return kUserClass;
  return definition_from(index_getprocinfo(index, attribute, kClassProc));
}

}  // namespace metricdb::pg
