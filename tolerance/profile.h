// A profile holds the arithmetic that a sound implementation is allowed, from which every derived bound
// follows.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "tolerance/format.h"

namespace ulpfuzz {

// An error within `tight` passes, one beyond `hard` fails, and one in between is suspect.
struct Error {
  Extended tight = 0;
  Extended hard = 0;
  bool operator==(const Error&) const = default;
};

inline Error both(Extended error) { return {error, error}; }
inline Error operator+(Error a, Error b) { return {a.tight + b.tight, a.hard + b.hard}; }
inline Error& operator+=(Error& a, Error b) { return a = a + b; }
inline Error operator*(Error a, Error b) { return {a.tight * b.tight, a.hard * b.hard}; }
inline Error operator*(Error a, Extended scale) { return {a.tight * scale, a.hard * scale}; }
inline Error larger(Error a, Error b) { return {std::max(a.tight, b.tight), std::max(a.hard, b.hard)}; }

// Whether subnormal numbers may be taken for zero.
struct Flushing {
  bool inputs = false;
  bool results = false;
  bool operator==(const Flushing&) const = default;
};

struct Profile {
  // The error of one library function, in ULPs of the accumulator. Vector math libraries promise 1 to 4.
  Error function_ulps{4, 8};
  // The error of the last rounding, in ULPs of the output.
  Error output_ulps{1, 2};
  // The error of a backward-stable factorisation, in units of roundoff. 30 is LAPACK's own test threshold.
  Error backward_units{4, 30};
  // Caps the hard constant of a sum. Uncapped, a float32 sum of 2^24 terms could be anything; at
  // 2^16, a left-to-right float32 sum of up to 2^17 terms, the worst sound order, still fits. float64 needs
  // no cap.
  Extended sum_cap = 65536;
  // Overrides the accumulator of the narrow formats, such as float16.
  std::optional<DType> narrow_accumulator;

  // A runtime keeps every float with more digits in this format, from its inputs to its result.
  std::optional<DType> inference_precision;
  // A runtime keeps every integer in 32 bits. No bound allows for that, and triage counts it as one cause.
  bool narrows_integers = false;

  // Adds all the terms of a sum of sums in one pass, where a formula goes axis by axis.
  bool merges_sums = false;

  // Takes one side of each kink instead of admitting either. It is used to ask whether two runs agree.
  bool picks_a_side = false;

  // Turns a result past the accumulator's range into infinity. It is used to ask what an overflow can give.
  bool overflows = false;

  // Each input is given this relative error. It is used to ask how well a result is conditioned.
  double input_blur = 0;
  // tolerance/matrix_unit.h says what these flags do to a sum of products.
  bool rounds_to_tf32 = false;
  bool convolves_in_tf32 = false;
  bool attends_in_3xtf32 = false;
  bool accumulates_products_in_float16 = false;
  bool has_tensor_cores = false;
  // Chooses the rows of tolerance/tensor_core.h: 90 stands for 9.0, and 0 for an unknown GPU.
  int compute_capability = 0;
  bool reduces_in_float16 = false;
  bool reduces_in_bfloat16 = false;
  // Processors with instructions for bfloat16 products read subnormal bfloat16 factors as zero.
  bool flushes_bfloat16_factors = false;
  // Convolutions may go by FFT or by Winograd's method. tolerance/fast_convolution.h has their bound.
  bool has_fast_convolutions = false;
  // Scattered terms are added to the output itself, and so in its dtype.
  bool adds_atomically = false;
  bool uses_cuda_math = false;
  // Bit i is set if a cast to the dtype numbered i saturates, whatever that format's own rule is.
  std::uint32_t saturating_casts = 0;
  Flushing float32;
  Flushing float64;

  [[nodiscard]] Flushing flushing_in(const Format& format) const {
    return format.digits > 24 ? float64 : float32;
  }
  // Returns the values that a cast to `dtype` gives.
  [[nodiscard]] ValueSet cast_values(DType dtype) const {
    ValueSet values = format_of(dtype);
    if ((saturating_casts >> static_cast<unsigned>(dtype) & 1U) != 0) values.overflow = Overflow::kSaturate;
    return values;
  }
  // Returns the format in which the target really keeps a tensor of this dtype.
  [[nodiscard]] DType held_as(DType dtype) const {
    const bool is_lowered = inference_precision && kind_of(dtype) == Kind::kReal &&
                            format_of(dtype).digits > format_of(*inference_precision).digits;
    return is_lowered ? *inference_precision : dtype;
  }
  [[nodiscard]] DType accumulator_of(DType dtype) const {
    const DType held = held_as(dtype);
    return is_narrow(held) && narrow_accumulator ? *narrow_accumulator : format_of(held).accumulator;
  }
  bool operator==(const Profile&) const = default;
};

// A routine is what a sum of products is part of. A GPU library has different kernels and flags for each.
enum class Routine : std::uint8_t { kProduct, kConvolution, kAttention };

// The dtypes of the left and right factors of a sum of products, which are both narrow or both quantized.
using FactorDTypes = std::optional<std::array<DType, 2>>;

// The arithmetic that one step of a formula is held to.
struct StepArithmetic {
  const Profile& profile;
  const Format& accumulator;
  // The dtype of the operands in memory.
  DType dtype = DType::kFloat32;
  Error function_ulps = profile.function_ulps;
  Routine routine = Routine::kProduct;
  FactorDTypes factors;

  // A convolution may be made of matrix products, so TF32 in those reaches it too.
  [[nodiscard]] bool multiplies_in_tf32() const {
    return (profile.rounds_to_tf32 || (profile.convolves_in_tf32 && routine == Routine::kConvolution)) &&
           real_dtype(dtype) == DType::kFloat32;
  }
  [[nodiscard]] bool multiplies_in_3xtf32() const {
    return profile.attends_in_3xtf32 && routine == Routine::kAttention && dtype == DType::kFloat32;
  }
  [[nodiscard]] bool uses_tf32_units() const { return multiplies_in_tf32() || multiplies_in_3xtf32(); }

  [[nodiscard]] Error roundings(Extended count, Extended size) const {
    return both(count * accumulator.unit_roundoff * size);
  }

  // The hard figure admits flushing to zero.
  [[nodiscard]] Error underflow() const {
    return {flushes() ? accumulator.min_normal : accumulator.min_subnormal, 2 * accumulator.min_normal};
  }
  // One step's result is the next one's input, so either kind of flushing reaches it.
  [[nodiscard]] bool flushes() const { return profile.flushing_in(accumulator) != Flushing{}; }

  [[nodiscard]] Error function(Extended size) const {
    return function_ulps * ulp(accumulator, size) + underflow();
  }

  // Returns the error of a sum of `terms` terms in any order, relative to the sum of their magnitudes.
  // Rounding errors usually cancel like a random walk (tight), but on constant data they add up (hard).
  [[nodiscard]] Error summation(std::int64_t terms) const {
    const auto n = static_cast<Extended>(terms);
    const Extended hard = accumulator.digits > 24 ? n : std::min(n, profile.sum_cap);
    return Error{std::min(hard, 2 * std::sqrt(n)), hard} * accumulator.unit_roundoff;
  }
};

}  // namespace ulpfuzz
