// The one use of Eigen, kept apart because it is slow to compile.
#pragma once

#include "sketch/beyond/dense.h"

namespace metricdb::beyond {

// Replaces a symmetric matrix by its eigenvectors, as columns, from the greatest eigenvalue down.
void replace_by_eigenvectors(const MatrixView& matrix);

}  // namespace metricdb::beyond
