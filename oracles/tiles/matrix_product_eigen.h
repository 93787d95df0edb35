// Defines the function that ULPFUZZ_MULTIPLY names. The source that includes this must first rename Eigen's
// namespace, or the linker would mix the templates of different instruction sets.
#pragma once

#include <Eigen/Core>

#include "oracles/tiles/matrix_product.h"

namespace ulpfuzz::tiles {

template <class Real>
void ULPFUZZ_MULTIPLY(const MatrixProduct<Real>& product) {
  using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const Matrix> left(product.left, product.rows, product.depth);
  const Eigen::Map<const Matrix> right(product.right, product.columns, product.depth);
  Eigen::Map<Matrix>(product.result, product.rows, product.columns).noalias() += left * right.transpose();
}

template void ULPFUZZ_MULTIPLY(const MatrixProduct<float>&);
template void ULPFUZZ_MULTIPLY(const MatrixProduct<double>&);

}  // namespace ulpfuzz::tiles
