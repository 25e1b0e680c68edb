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
// CREATE OR REPLACE FUNCTION cannot break what the first checks, but can what the second does.
DistanceSignature check_signature(Oid function);
void check_immutable(Oid function);
void check_metric_properties(double relaxation, double tolerance);

}  // namespace metricdb::pg
