// What a function must be like to serve as a user's metric.
#pragma once

#include "pg/bridge/server.h"

namespace metricdb::pg {

// The tolerance of a class that states none. metric_define() has the same default.
inline constexpr double kDefaultTolerance = 1e-5;

struct DistanceSignature {
  Oid argument;
  Oid result;
  bool strict;
};

// These raise server errors that say what to change.
DistanceSignature check_distance_function(Oid function);
void check_metric_properties(double relaxation, double tolerance);

}  // namespace metricdb::pg
