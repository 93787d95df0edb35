// Exact models of NVIDIA's tensor cores, after Khattak and Mikaitis
// (github.com/north-numerical-computing/MATLAB-tensor-core). In one step a unit forms a block of exact
// products, aligns them and the running sum to the largest exponent, truncates each, adds them, and truncates
// the sum. A product's exponent is the sum of its factors' exponents, and is not normalised.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace ulpfuzz {

enum class UnitInput : std::uint8_t { kFloat16, kBFloat16, kTf32, kFloat8 };

struct TensorCore {
  std::string_view gpu;
  // Ten times the major compute capability, plus the minor one.
  int capability;
  UnitInput input;
  // The number of products in one step.
  int block;
  // The bits that a term keeps after the point of the largest exponent.
  int aligned_bits;
  // The bits that a step's sum keeps after its leading one.
  int sum_bits = 23;
  // The running sum is not aligned with the products, but added to their sum and rounded to nearest.
  bool adds_afterwards = false;
};

std::span<const TensorCore> tensor_cores();
// Returns the row with the largest error for `input` if the table has none for this GPU.
const TensorCore& tensor_core_of(int capability, UnitInput input);

// Bounds what alignment loses in a step of `products`, relative to the largest exponent's power of two.
double alignment_loss(const TensorCore& unit, std::int64_t products);
// Bounds the error of a sum of `terms` products of normal numbers, relative to the sum of their magnitudes.
double relative_error(const TensorCore& unit, std::int64_t terms);

// Returns start + a . b as the unit computes it. `min_normals` has the least normal number of each factor's
// format, whose exponent its subnormals share.
float unit_dot(const TensorCore& unit, std::span<const double> a, std::span<const double> b,
               std::array<double, 2> min_normals, float start);

}  // namespace ulpfuzz
