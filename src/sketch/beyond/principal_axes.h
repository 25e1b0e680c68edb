// Principal component analysis: finds the directions in which a sample varies most.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

// Gives `model`, which has its centre, scale and levels, one axis for each of its coordinates.
// Every key must be one that FloatReader can read.
void find_principal_axes(Space space, std::span<const Bytes> keys, size_t memory_bytes,
                         Model& model, Host& host);

}  // namespace metricdb::beyond
