// Element types, and how one element is read from and written to bytes.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace ulpfuzz {

// Holds every int64 and float64 exactly, with spare digits and range for a float64 reference.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64 && std::numeric_limits<Wide>::max_exponent >= 16384);

inline constexpr Wide kInfinity = std::numeric_limits<Wide>::infinity();
inline constexpr Wide kNan = std::numeric_limits<Wide>::quiet_NaN();

// Listed from the most ordinary to the least: shrinking moves towards the front.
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
};

inline constexpr std::array kAllDTypes = {DType::kFloat32,  DType::kFloat64,   DType::kFloat16,
                                          DType::kBFloat16, DType::kComplex64, DType::kComplex128,
                                          DType::kInt64,    DType::kInt32,     DType::kInt16,
                                          DType::kInt8,     DType::kUInt8,     DType::kBool};

// Each kind can represent the ones before it.
enum class Kind : std::uint8_t { kBool, kInteger, kReal, kComplex };

// The exact value of one element of any dtype.
struct Number {
  Wide re = 0;
  Wide im = 0;
};

struct IntegerRange {
  Wide low;
  Wide high;
};

std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::size_t size_of(DType dtype);
Kind kind_of(DType dtype);
inline bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::kReal; }
inline bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

// The dtype of a complex dtype's parts; any other dtype is its own.
DType real_dtype(DType dtype);
// The narrowest complex dtype whose parts hold `dtype`.
DType complex_dtype(DType dtype);
// For integer dtypes and bool.
IntegerRange range_of(DType dtype);

Number load(DType dtype, const std::byte* from);
// Floats round to nearest even. Integers truncate and saturate, and NaN becomes 0.
void store(DType dtype, Number value, std::byte* to);
// What `load` gives after `store`.
Number convert(DType dtype, Number value);

inline Wide magnitude(Number value) {
  return value.im == 0 ? std::fabs(value.re) : std::hypot(value.re, value.im);
}
inline bool is_finite(Number value) { return std::isfinite(value.re) && std::isfinite(value.im); }
// Equality under which NaN is NaN and the two zeros differ.
bool identical(Number a, Number b);

}  // namespace ulpfuzz
