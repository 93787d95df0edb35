// What a good implementation is allowed: the only tuned numbers behind every bound.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tolerance/format.h"

namespace ulpfuzz {

// Within `tight` passes, beyond `hard` fails, and in between is suspect.
struct Error {
  Wide tight = 0;
  Wide hard = 0;
  bool operator==(const Error&) const = default;
};

inline Error both(Wide error) { return {error, error}; }
inline Error operator+(Error a, Error b) { return {a.tight + b.tight, a.hard + b.hard}; }
inline Error& operator+=(Error& a, Error b) { return a = a + b; }
inline Error operator*(Error a, Error b) { return {a.tight * b.tight, a.hard * b.hard}; }
inline Error operator*(Error a, Wide scale) { return {a.tight * scale, a.hard * scale}; }
inline Error larger(Error a, Error b) { return {std::max(a.tight, b.tight), std::max(a.hard, b.hard)}; }

// Whether subnormal numbers may be taken for zero.
struct Flushing {
  bool inputs = false;
  bool results = false;
  bool operator==(const Flushing&) const = default;
};

struct Profile {
  // One library function, in ULPs of the accumulator. Vector math libraries promise 1 to 4.
  Error function_ulps{4, 8};
  // The last rounding, in ULPs of the output.
  Error output_ulps{1, 2};
  // A backward-stable factorisation, in units of roundoff. 30 is LAPACK's own test threshold.
  Error backward_units{4, 30};
  // Caps the hard constant of a sum. Uncapped, a float32 sum of 2^24 terms could be anything; at
  // 2^16, a left-to-right float32 sum of up to 2^17 terms, the worst sound order, still fits. float64 needs
  // no cap.
  Wide sum_cap = 65536;
  // What float16 and bfloat16 are computed in.
  DType half_accumulator = DType::kFloat32;

  // Adds all the terms of a sum of sums in one pass, where a formula goes axis by axis.
  bool merges_sums = false;

  // Takes one side of each kink, where either is otherwise admitted. For asking whether two runs agree.
  bool picks_a_side = false;

  // Takes a result past the accumulator's range for the infinity that it becomes. For asking what an overflow
  // can give.
  bool overflows = false;

  // A relative error that each input is given. For asking how well a result is conditioned.
  double input_blur = 0;
  // tolerance/matrix_unit.h has what these do to a sum of products.
  bool rounds_to_tf32 = false;
  bool convolves_in_tf32 = false;
  bool attends_in_3xtf32 = false;
  bool accumulates_products_in_float16 = false;
  bool has_tensor_cores = false;
  bool reduces_in_float16 = false;
  bool reduces_in_bfloat16 = false;
  // As processors with instructions for bfloat16 products do, for its subnormals.
  bool flushes_bfloat16_factors = false;
  // Convolutions may go by FFT or by Winograd's method. tolerance/fast_convolution.h has their bound.
  bool has_fast_convolutions = false;
  // Scattered terms are added to the output itself, and so in its dtype.
  bool adds_atomically = false;
  bool uses_cuda_math = false;
  Flushing float32;
  Flushing float64;

  [[nodiscard]] Flushing flushing_in(const Format& format) const {
    return format.digits > 24 ? float64 : float32;
  }
  [[nodiscard]] DType accumulator_of(DType dtype) const {
    return is_half(dtype) ? half_accumulator : real_dtype(dtype);
  }
  bool operator==(const Profile&) const = default;
};

// What a sum of products is part of. A GPU library has other kernels, and other flags, for each.
enum class Routine : std::uint8_t { kProduct, kConvolution, kAttention };

// The arithmetic that one step of a formula is held to.
struct Precision {
  const Profile& profile;
  const Format& accumulator;
  // Of the operands in memory.
  DType dtype = DType::kFloat32;
  Error function_ulps = profile.function_ulps;
  Routine routine = Routine::kProduct;

  // A convolution may be made of matrix products, so TF32 in those reaches it too.
  [[nodiscard]] bool multiplies_in_tf32() const {
    return (profile.rounds_to_tf32 || (profile.convolves_in_tf32 && routine == Routine::kConvolution)) &&
           real_dtype(dtype) == DType::kFloat32;
  }
  [[nodiscard]] bool multiplies_in_3xtf32() const {
    return profile.attends_in_3xtf32 && routine == Routine::kAttention && dtype == DType::kFloat32;
  }
  [[nodiscard]] bool uses_tf32_units() const { return multiplies_in_tf32() || multiplies_in_3xtf32(); }

  [[nodiscard]] Error roundings(Wide count, Wide size) const {
    return both(count * accumulator.unit_roundoff * size);
  }

  // The hard figure admits flushing to zero.
  [[nodiscard]] Error underflow() const {
    return {flushes() ? accumulator.min_normal : accumulator.min_subnormal, 2 * accumulator.min_normal};
  }
  // One step's result is the next one's input, so either kind of flushing reaches it.
  [[nodiscard]] bool flushes() const { return profile.flushing_in(accumulator) != Flushing{}; }

  [[nodiscard]] Error function(Wide size) const {
    return function_ulps * ulp(accumulator, size) + underflow();
  }

  // Relative to the sum of magnitudes, for `terms` terms in any order. Rounding errors usually
  // cancel like a random walk (tight), but on constant data they add up (hard).
  [[nodiscard]] Error summation(std::int64_t terms) const {
    const auto n = static_cast<Wide>(terms);
    const Wide hard = accumulator.digits > 24 ? n : std::min(n, profile.sum_cap);
    return Error{std::min(hard, 2 * std::sqrt(n)), hard} * accumulator.unit_roundoff;
  }
};

}  // namespace ulpfuzz
