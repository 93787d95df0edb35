// Names the element types, and holds the exact value of one element. tolerance/format.h describes each type.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace ulpfuzz {

// Holds every int64 and float64 exactly, with spare digits and range for a float64 reference.
using Extended = long double;
static_assert(std::numeric_limits<Extended>::digits >= 64 &&
              std::numeric_limits<Extended>::max_exponent >= 16384);

inline constexpr Extended kInfinity = std::numeric_limits<Extended>::infinity();
inline constexpr Extended kNan = std::numeric_limits<Extended>::quiet_NaN();

// Each dtype numbers its row of the table in tolerance/format.cc. Stored corpora hold these numbers, so a new
// dtype goes last.
enum class DType : std::uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kComplex64,
  kComplex128,
  kInt64,
  kInt32,
  kInt16,
  kInt8,
  kUInt8,
  kBool,
  kFloat8E4M3Fn,
  kFloat8E5M2,
  kFloat8E4M3Fnuz,
  kFloat8E5M2Fnuz,
  kFloat8E8M0Fnu,
  kFloat4E2M1Fn,
  kInt4,
  kUInt16,
  kUInt32,
  kUInt64,
  kComplex32,
};

// Each kind can represent the kinds before it.
enum class Kind : std::uint8_t { kBool, kInteger, kReal, kComplex };

// The logical value of one element of any dtype, whatever its encoding in memory.
struct Number {
  Extended re = 0;
  Extended im = 0;
};

inline Extended magnitude(Number value) {
  return value.im == 0 ? std::fabs(value.re) : std::hypot(value.re, value.im);
}
inline bool is_finite(Number value) { return std::isfinite(value.re) && std::isfinite(value.im); }
inline bool has_nan(Number value) { return std::isnan(value.re) || std::isnan(value.im); }

// Tests equality, except that NaN equals NaN and the two zeros differ.
inline bool identical(Number a, Number b) {
  const auto is_same = [](Extended x, Extended y) {
    return (std::isnan(x) && std::isnan(y)) || (x == y && std::signbit(x) == std::signbit(y));
  };
  return is_same(a.re, b.re) && is_same(a.im, b.im);
}

}  // namespace ulpfuzz
