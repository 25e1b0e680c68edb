// Distances between vectors of floats, accumulated in double precision.
//
// Terms are added in one fixed order, so a result has the same bits on every instruction set.
// Vectors are given as bytes, which need not be aligned, and are equally long.
#pragma once

#include "base/bytes.h"

namespace metricdb {

enum class VectorDistance : uint8_t {
  kEuclidean,
  kCosine,  // NaN if a vector is zero
  kNegativeInnerProduct,
  kManhattan,
  kChebyshev,
  kIntersection,
  kWeighted,  // Euclidean, with a weight for each dimension
};

// `weights` is read only for kWeighted.
double vector_distance(VectorDistance distance, Bytes a, Bytes b, Bytes weights = {});

double vector_length(Bytes vector);

bool all_finite(Bytes vector);

}  // namespace metricdb
