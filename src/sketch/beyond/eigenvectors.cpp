#include "sketch/beyond/eigenvectors.h"

#include <Eigen/Eigenvalues>

namespace metricdb::beyond {

void replace_by_eigenvectors(const MatrixView& matrix) {
  const size_t size = matrix.rows;
  Eigen::MatrixXf copy(size, size);
  for (size_t i = 0; i < size * size; ++i) copy.data()[i] = matrix.at(i % size, i / size);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(copy);
  const float* ascending = solver.eigenvectors().data();
  for (size_t i = 0; i < size * size; ++i) matrix.at(i % size, size - 1 - i / size) = ascending[i];
}

}  // namespace metricdb::beyond
