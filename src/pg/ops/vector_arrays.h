// Reads SQL arrays as vectors. Call these inside call_core().
#pragma once

#include "metric/vector_metric.h"
#include "pg/bridge/errors.h"

namespace metricdb::pg {

// The elements of an array of numbers, rounded to floats. Throws unless they make a valid vector.
// The result points into `value` or into the current memory context. Errors call it `name`.
Bytes read_vector(Datum value, const char* name = "vector");
Bytes read_weights(Datum array);

// The same for a metric_weighted_query.
VectorQuery read_weighted_query(Datum record);

// Throws unless both have as many dimensions.
void require_same_dimensions(Bytes a, Bytes b);

}  // namespace metricdb::pg
