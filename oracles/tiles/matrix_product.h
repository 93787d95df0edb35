// Products of dense matrices, by Eigen, with the widest vectors that the processor has.
#pragma once

#include <cstdint>

namespace ulpfuzz::tiles {

// All three matrices are row-major. Adds `left`, times the transpose of `right`, to `result`.
template <class Real>
struct MatrixProduct {
  const Real* left;
  const Real* right;
  Real* result;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

// Each of these is compiled for one instruction set.
template <class Real>
void multiply_with_sse2(const MatrixProduct<Real>& product);
template <class Real>
void multiply_with_avx2(const MatrixProduct<Real>& product);
template <class Real>
void multiply_with_avx512(const MatrixProduct<Real>& product);

template <class Real>
void multiply(const MatrixProduct<Real>& product) {
  if (__builtin_cpu_supports("avx512dq")) return multiply_with_avx512(product);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_with_avx2(product);
  multiply_with_sse2(product);
}

}  // namespace ulpfuzz::tiles
