// Checks the triangle inequality between near neighbours, which a random sample lacks.
//
// In many dimensions a squared distance, such as 1 - cosine, breaks it only there.
#pragma once

#include "tree/cluster/partition.h"
#include "tree/page/region.h"

namespace metricdb {

// Measures the few closest pairs of a new region, each against a third key that the sketch picks.
// points[i] is that of rows[i]. The sketch must have a triangle.
void audit_neighbours(const Index& index, const Sketch& sketch, std::span<const Row> rows,
                      std::span<const Point> points);

}  // namespace metricdb
