// The Sieve for vectors: turns a query into the coefficients that column_scan.h's kernels take.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/positions.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

Owned<Sieve> make_sieve(Space space, const Model& model, const Positions& positions, Bytes query,
                        Host& host);

}  // namespace metricdb::beyond
