// The fast first pass of a float32 sweep, in source that the host and the GPU share. It evaluates an op's
// formula in plain double, without bounds, and picks the worst input of each block for the reference.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/spec/primitive.h"

#ifdef __CUDACC__
#define ULPFUZZ_SHARED __host__ __device__ inline
#else
#define ULPFUZZ_SHARED [[gnu::always_inline]] inline
#endif

namespace ulpfuzz::screen {

// A block's floats are consecutive, and differ by at most 2^-13 of their size. The bound hardly changes
// across a block, so if any input fails, the one with the largest error does.
inline constexpr int kBlock = 1024;

// The bins hold errors up to 0.5, 1, 2, 4 and so on to 2^23 ULP, then larger errors, then wrong classes.
inline constexpr int kBins = 27;

// Operands are the numbers of earlier steps.
struct Step {
  Primitive primitive;
  std::uint8_t a, b, c;
  double constant;
};

// The last step is the result.
struct Program {
  static constexpr int kCapacity = 48;
  int count;
  Step steps[kCapacity];
};

// The float at `place` in the order of values, from the negative NaNs to the positive ones.
ULPFUZZ_SHARED float float_at(std::uint32_t place) {
  const std::uint32_t bits = (place >> 31U) != 0 ? place ^ 0x80000000U : ~place;
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

ULPFUZZ_SHARED double clamped(double x, double limit) {
  return x > limit ? limit : (x < -limit ? -limit : x);
}

// Half of all floats overflow or underflow exp, and libm takes a slow path for each. Such arguments are
// masked through their bits, since a compiler turns a clamp back into a call on the original argument.
ULPFUZZ_SHARED double saturating_exp(double x) {
  std::uint64_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  bits &= -static_cast<std::uint64_t>(fabs(x) <= 700);
  double tame;
  std::memcpy(&tame, &bits, sizeof tame);
  const double value = exp(tame);
  return x > 700 ? HUGE_VAL : (x < -700 ? 0 : (x != x ? x : value));
}

// Infinite for a result of the wrong class.
ULPFUZZ_SHARED double error_in_ulps(double observed, double reference) {
  constexpr double kOverflow = 0x1p128;
  const double near = clamped(reference, kOverflow);
  const double size = fabs(near) < 0x1p-126 ? 0x1p-126 : fabs(near);
  // The reciprocal of the spacing there, by negating the exponent.
  std::uint64_t bits;
  std::memcpy(&bits, &size, sizeof bits);
  bits = (std::uint64_t{2 * 1023 + 23} << 52U) - (bits & (std::uint64_t{0x7ff} << 52U));
  double scale;
  std::memcpy(&scale, &bits, sizeof scale);
  const double error = fabs(clamped(observed, kOverflow) - near) * scale;
  // Selects between doubles, since Boolean logic keeps GCC from vectorising.
  const double overflows = (fabs(observed) >= kOverflow ? 1.0 : 0.0) + (fabs(near) >= kOverflow ? 1.0 : 0.0);
  const double nans = (observed != observed ? 1.0 : 0.0) + (reference != reference ? 1.0 : 0.0);
  const double most = overflows == 1 ? 64 : HUGE_VAL;
  return nans == 2 ? 0 : (error <= most ? error : HUGE_VAL);
}

ULPFUZZ_SHARED int bin_of(double ulps) {
  if (ulps == HUGE_VAL) return kBins - 1;
  int bin = 0;
  // The margin keeps the reference's own error from pushing a correctly rounded result into the next bin.
  for (double edge = 0.5 + 0x1p-20; ulps > edge && bin < kBins - 2; edge *= 2) ++bin;
  return bin;
}

// Each primitive as an expression of its operands a, b and c.
// clang-format off
#define ULPFUZZ_SCREEN_STEPS(STEP) \
  STEP(kExp, saturating_exp(a)) STEP(kExp2, exp2(a)) STEP(kExpm1, expm1(a)) \
  STEP(kLog, log(a)) STEP(kLog2, log2(a)) STEP(kLog10, log10(a)) STEP(kLog1p, log1p(a)) STEP(kSqrt, sqrt(a)) \
  STEP(kSin, sin(a)) STEP(kCos, cos(a)) STEP(kTan, tan(a)) \
  STEP(kAsin, asin(a)) STEP(kAcos, acos(a)) STEP(kAtan, atan(a)) \
  STEP(kSinh, sinh(a)) STEP(kCosh, cosh(a)) STEP(kTanh, tanh(a)) \
  STEP(kAsinh, asinh(a)) STEP(kAcosh, acosh(a)) STEP(kAtanh, atanh(a)) \
  STEP(kErf, erf(a)) STEP(kErfc, a > 27 ? 0 : erfc(a)) \
  STEP(kNeg, -a) STEP(kAbs, fabs(a)) STEP(kSign, a > 0 ? 1 : (a < 0 ? -1 : a)) STEP(kIsNan, a != a ? 1 : 0) \
  STEP(kFloor, floor(a)) STEP(kCeil, ceil(a)) STEP(kTrunc, trunc(a)) STEP(kRound, rint(a)) \
  STEP(kAdd, a + b) STEP(kSub, a - b) STEP(kMul, a * b) STEP(kDiv, a / b) \
  STEP(kPow, pow(a, b)) STEP(kAtan2, atan2(a, b)) STEP(kHypot, hypot(a, b)) STEP(kFmod, fmod(a, b)) \
  STEP(kMaximum, a != a || a > b ? a : b) STEP(kCopysign, copysign(a, b)) \
  STEP(kLess, a < b ? 1 : 0) STEP(kEqual, a == b ? 1 : 0) \
  STEP(kBitAnd, a != 0 && b != 0 ? 1 : 0) STEP(kBitOr, a != 0 || b != 0 ? 1 : 0) STEP(kBitXor, a != b ? 1 : 0) \
  STEP(kWhere, a != 0 ? b : c)

// CUDA's math library has these and C's does not. The host takes them, like any other, from the reference.
#define ULPFUZZ_DEVICE_STEPS(STEP) \
  STEP(kSinPi, sinpi(a)) STEP(kErfcx, erfcx(a)) STEP(kErfinv, erfinv(a)) STEP(kNdtri, normcdfinv(a)) \
  STEP(kLgamma, lgamma(a)) STEP(kI0, cyl_bessel_i0(a)) STEP(kI1, cyl_bessel_i1(a))
// clang-format on

#define ULPFUZZ_CASE(name, expression) case Primitive::name:
inline bool is_shared(Primitive primitive) {
  switch (primitive) {
    case Primitive::kInput:
    case Primitive::kConstant:
      ULPFUZZ_SCREEN_STEPS(ULPFUZZ_CASE)
      return true;
    default:
      return false;
  }
}

inline bool runs_on_device(Primitive primitive) {
  switch (primitive) {
    ULPFUZZ_DEVICE_STEPS(ULPFUZZ_CASE)
    return true;
    default:
      return is_shared(primitive);
  }
}
#undef ULPFUZZ_CASE

// The formula at one input.
ULPFUZZ_SHARED double value_at(const Program& program, double x) {
  double values[Program::kCapacity] = {};
  for (int i = 0; i < program.count; ++i) {
    const Step& step = program.steps[i];
    const double a = values[step.a];
    const double b = values[step.b];
    const double c = values[step.c];
    switch (step.primitive) {
#define ULPFUZZ_CASE(name, expression) \
  case Primitive::name:                \
    values[i] = (expression);          \
    break;
      ULPFUZZ_SCREEN_STEPS(ULPFUZZ_CASE)
#ifdef __CUDA_ARCH__
      ULPFUZZ_DEVICE_STEPS(ULPFUZZ_CASE)
#endif
#undef ULPFUZZ_CASE
      default:
        values[i] = step.primitive == Primitive::kInput ? x : step.constant;
    }
  }
  return values[program.count - 1];
}

// The input of a block that has the largest error.
struct Worst {
  float input;
  float observed;
  float ulps;
};

// One GPU thread's work: a whole block, which then needs no reduction between threads.
ULPFUZZ_SHARED Worst screen_block(const Program& program, std::uint32_t first, const float* observed,
                                  int count, unsigned* bins) {
  Worst worst{0, 0, -1};
  for (int i = 0; i < count; ++i) {
    const float input = float_at(first + i);
    const double ulps = error_in_ulps(observed[i], value_at(program, input));
    ++bins[bin_of(ulps)];
    if (ulps > worst.ulps) worst = {input, observed[i], static_cast<float>(ulps)};
  }
  return worst;
}

}  // namespace ulpfuzz::screen
