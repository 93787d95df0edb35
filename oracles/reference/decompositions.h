// Transforms and factorisations without error bounds, for Extended and Precise. All entries must be finite.
#pragma once

#include <cstdint>
#include <vector>

namespace ulpfuzz {

template <class Real>
struct Decompositions {
  // The entries are in row-major order.
  struct Matrix {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::vector<Real> entries;
  };

  // Largest first.
  static std::vector<Real> singular_values(const Matrix& matrix);
  // Smallest first. The matrix must be symmetric.
  static std::vector<Real> eigenvalues(const Matrix& matrix);
  static Real determinant(const Matrix& matrix);
  // The forward transform with no scaling, in place. Real and imaginary parts alternate.
  static void fourier(std::vector<Real>& parts);
};

}  // namespace ulpfuzz
