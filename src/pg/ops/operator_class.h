// What the access method needs of the operator class on an index's last column.
//
// In SQL a class has support function 1, its distance, and, if it is built in, support function 2,
// made with METRICDB_OPERATOR_CLASS. A class with no function 2 is a user's metric.
#pragma once

#include "metric/metric.h"
#include "pg/bridge/errors.h"
#include "pg/ops/class_traits.h"
#include "sketch/sketch.h"

extern "C" {
#include <access/genam.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace metricdb::pg {

inline constexpr uint16 kDistanceProc = 1;
inline constexpr uint16 kClassProc = 2;
// For users' metrics: returns their relaxation and tolerance. Optional.
inline constexpr uint16 kPropertiesProc = 3;
inline constexpr uint16 kSupportProcs = 3;

// A class's support function 1, or InvalidOid. May raise a server error.
inline Oid distance_of(Oid operator_class) {
  const Oid type = get_opclass_input_type(operator_class);
  return get_opfamily_proc(get_opclass_family(operator_class), type, type, kDistanceProc);
}

// The same for an index's column, which counts from 0.
inline Oid distance_of(Relation index, int column) {
  return index_getprocid(index, static_cast<AttrNumber>(column + 1), kDistanceProc);
}

// One class, opened for one index for the length of a statement.
class OperatorClass {
 public:
  virtual ~OperatorClass() = default;

  // Validates a column value, which may be toasted, and returns the key that the index stores.
  // The current memory context is short-lived, and the result may point into it or into `value`.
  virtual Bytes key(Datum value) const = 0;

  // The same for the distance's other argument, whose type is `type`. Returns nothing if the
  // distance function would reject it: the scan then leaves the error to the first visible row.
  virtual std::optional<Bytes> query(Datum value, Oid type) const = 0;

  // Says whether the scan's SQL has the query as the distance's first argument. This matters
  // unless the class is declared symmetric.
  virtual void set_query_first(bool /*query_first*/) {}

  virtual const Metric& metric() const = 0;
  virtual const SketchFamily& sketches() const = 0;
};

// `column` counts from 0. It may throw, for example if the class cannot index the column's type.
// All memory comes from `host` or from children of the current context, which live as long.
using OpenOperatorClass = Owned<OperatorClass> (*)(Relation index, int column, Host& host);

struct ClassDefinition {
  ClassTraits traits;
  OpenOperatorClass open;
};

// The traits of the class for `type` in `family`. May raise a server error.
const ClassTraits& traits_of(Oid family, Oid type);

// The class of an index's column, which counts from 0. May raise a server error.
const ClassDefinition& definition_of(Relation index, int column);

// Opens a class that has no support function 2.
Owned<OperatorClass> open_user_class(Relation index, int column, Host& host);
// Raises a server error unless such a class is fit to build an index with.
void check_user_class(Relation index, int column);

}  // namespace metricdb::pg

// Defines support function 2, declared in SQL as `name(internal) RETURNS void`.
#define METRICDB_OPERATOR_CLASS(name, traits, open)                                                \
  METRICDB_C_FUNCTION(name) {                                                                      \
    static constexpr metricdb::pg::ClassDefinition kDefinition{(traits), (open)};                  \
    *reinterpret_cast<const metricdb::pg::ClassDefinition**>(PG_GETARG_POINTER(0)) = &kDefinition; \
    PG_RETURN_VOID();                                                                              \
  }
