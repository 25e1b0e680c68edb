// The distance that `USING metric (column)` means for a type, for metric_profile().
#include "pg/ops/operator_class.h"

extern "C" {
#include <commands/defrem.h>
}

namespace metricdb::pg {

METRICDB_C_FUNCTION(metricdb_default_distance) {
  const Oid operator_class = GetDefaultOpClass(PG_GETARG_OID(0), get_index_am_oid("metric", false));
  if (!OidIsValid(operator_class)) PG_RETURN_NULL();
  const Oid distance = distance_of(operator_class);
  if (!OidIsValid(distance)) PG_RETURN_NULL();
  PG_RETURN_OID(distance);
}

}  // namespace metricdb::pg
