// The table of number formats: the values that each dtype can hold, and how it lies in memory.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include "tolerance/dtype.h"

namespace ulpfuzz {

// What a float format gives for a result past its largest number. A format that overflows to NaN has no
// infinity, and one that saturates has neither infinity nor NaN.
enum class Overflow : std::uint8_t { kInfinity, kNan, kSaturate };

// Which signs a float format's numbers have. A format of positive numbers has no zero either.
enum class Signs : std::uint8_t { kBoth, kNoNegativeZero, kPositive };

// The logical values of a format. For a complex format, these are the values of each part.
struct ValueSet {
  // Counts the significand's bits, the hidden bit included. This and the next three are 0 for an integer.
  int digits = 0;
  // The largest relative error of one rounding, which is 2^-digits.
  Extended unit_roundoff = 0;
  Extended min_subnormal = 0;
  Extended min_normal = 0;
  Extended lowest = 0;
  Extended max = 0;
  Overflow overflow = Overflow::kSaturate;
  Signs signs = Signs::kBoth;
};

struct Format;

// Converts between a logical value and its bytes. tolerance/encoding.h has the encodings.
struct Encoding {
  std::size_t bytes;
  Number (*load)(const Format& format, const std::byte* from);
  void (*store)(const Format& format, Number value, std::byte* to);
};

// One row of the table.
struct Format : ValueSet {
  DType dtype;
  // Every library's Python knows the dtype by this name, and so do stored files.
  std::string_view name;
  Kind kind;
  Encoding encoding;
  // The dtype of a complex format's parts. Any other format names itself.
  DType part;
  // The dtype in which a sound kernel computes on this format.
  DType accumulator;
  // Formats with one class share a library's kernels, and so share its bugs. Finding ids hash the class.
  std::string_view kernel_class;
  // The shrinker moves a failing case towards the format with the lowest rank. No two rows have one rank.
  int shrink_rank;
  // Fills guard zones, the gaps of strided tensors and outputs not yet written. The format must hold the
  // value exactly, and it must be no likely result. The default needs 7 digits.
  Extended guard = 93;
};

const Format& format_of(DType dtype);
// Lists every dtype, in the order of the table.
std::span<const DType> all_dtypes();
// Lists the dtypes that a library has unless its dialect lists others: the rows up to bool. Stored near
// misses and corpus buckets are numbered by this list, so it stays as it is when the table grows.
std::span<const DType> standard_dtypes();
std::optional<DType> dtype_named(std::string_view name);

inline std::string_view name_of(DType dtype) { return format_of(dtype).name; }
inline std::size_t size_of(DType dtype) { return format_of(dtype).encoding.bytes; }
inline Kind kind_of(DType dtype) { return format_of(dtype).kind; }
inline DType real_dtype(DType dtype) { return format_of(dtype).part; }
inline bool is_unsigned(const Format& format) { return format.kind == Kind::kInteger && format.lowest == 0; }
inline Number guard_of(DType dtype) { return {format_of(dtype).guard}; }
inline bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::kReal; }
// A quantized dtype, such as a float8, has so few digits that no kernel keeps an intermediate in it unasked.
// A conversion to it is part of the result, and is correctly rounded.
inline bool is_quantized(DType dtype) { return kind_of(dtype) == Kind::kReal && size_of(dtype) == 1; }
// A narrow dtype, such as float16, is stored in fewer digits than kernels compute it in, and may hold their
// intermediates too.
inline bool is_narrow(DType dtype) {
  return format_of(dtype).accumulator != real_dtype(dtype) && !is_quantized(dtype);
}
// Returns the narrowest complex dtype whose parts hold `dtype`.
DType complex_dtype(DType dtype);

Number load(DType dtype, const std::byte* from);
// Floats round to nearest even. Integers truncate and saturate, and NaN becomes 0.
void store(DType dtype, Number value, std::byte* to);
// Returns what `load` gives after `store`.
Number convert(DType dtype, Number value);

// Returns the spacing of a float format at `value`. The spacing keeps growing past the format's largest
// number.
Extended ulp(const ValueSet& format, Extended value);
// Rounds to nearest even, and overflows by the format's rule. A format of positive numbers gives NaN for
// zero and below, and its least number for any smaller one.
Extended round_to(const ValueSet& format, Extended value);
// An ordinary value is zero or lies within [sqrt(min), sqrt(max)], so its square stays in range.
bool is_ordinary(const ValueSet& format, Extended value);

}  // namespace ulpfuzz
