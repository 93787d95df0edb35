// The ways in which a number format lays one logical value out as bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include "tolerance/format.h"

namespace ulpfuzz {

template <class T>
T read_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write_as(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
inline constexpr Encoding kNativeFloat = {
    sizeof(T), [](const Format&, const std::byte* from) { return Number{read_as<T>(from)}; },
    [](const Format&, Number value, std::byte* to) { write_as(static_cast<T>(value.re), to); }};

template <class T>
inline constexpr Encoding kNativeComplex = {2 * sizeof(T),
                                            [](const Format&, const std::byte* from) {
                                              return Number{read_as<T>(from), read_as<T>(from + sizeof(T))};
                                            },
                                            [](const Format&, Number value, std::byte* to) {
                                              write_as(static_cast<T>(value.re), to);
                                              write_as(static_cast<T>(value.im), to + sizeof(T));
                                            }};

template <class T>
inline constexpr Encoding kNativeInteger = {
    sizeof(T),
    [](const Format&, const std::byte* from) { return Number{static_cast<Extended>(read_as<T>(from))}; },
    [](const Format& format, Number value, std::byte* to) {
      write_as(static_cast<T>(std::isnan(value.re) ? 0 : std::clamp(value.re, format.lowest, format.max)),
               to);
    }};

inline constexpr Encoding kByteBool = {
    1, [](const Format&, const std::byte* from) { return Number{*from == std::byte{0} ? 0.0L : 1.0L}; },
    [](const Format&, Number value, std::byte* to) {
      *to = value.re != 0 || value.im != 0 ? std::byte{1} : std::byte{0};
    }};

// A small float has a sign bit, a biased exponent and a fraction, as in IEEE 754. Its codes count its
// magnitudes upwards from zero, and the codes past the largest number are infinity, if it has one, and NaN.
// These two convert between a magnitude and its code, through the bits of a double.
inline double small_float_magnitude(const Format& format, std::uint64_t code) {
  const int fraction_bits = format.digits - 1;
  const std::uint64_t first_normal = std::uint64_t{1} << fraction_bits;
  if (code < first_normal) return static_cast<double>(code) * static_cast<double>(format.min_subnormal);
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(static_cast<double>(format.min_normal)) +
                               ((code - first_normal) << (52 - fraction_bits)));
}

inline std::uint64_t small_float_code(const Format& format, double size) {
  const int fraction_bits = format.digits - 1;
  const auto min_normal = static_cast<double>(format.min_normal);
  if (size < min_normal) return static_cast<std::uint64_t>(size / static_cast<double>(format.min_subnormal));
  return (std::uint64_t{1} << fraction_bits) +
         ((std::bit_cast<std::uint64_t>(size) - std::bit_cast<std::uint64_t>(min_normal)) >>
          (52 - fraction_bits));
}

// `Bits` is the unsigned integer that holds a code. A code of fewer bits lies in its low ones, as it does in
// NumPy and JAX. A format with no negative zero uses that code for its only NaN.
template <class Bits, int kWidth = 8 * sizeof(Bits)>
inline constexpr Encoding kSmallFloat = {
    sizeof(Bits),
    [](const Format& format, const std::byte* from) {
      constexpr std::uint64_t kSign = std::uint64_t{1} << (kWidth - 1);
      const Bits bits = read_as<Bits>(from);
      if (bits == kSign && format.signs == Signs::kNoNegativeZero) return Number{kNan};
      const std::uint64_t code = bits & (kSign - 1);
      Extended size = small_float_magnitude(format, code);
      if (size > format.max) {
        const bool is_next = code == small_float_code(format, static_cast<double>(format.max)) + 1;
        size = is_next && format.overflow == Overflow::kInfinity ? kInfinity : kNan;
      }
      return Number{(bits & kSign) != 0 ? -size : size};
    },
    [](const Format& format, Number value, std::byte* to) {
      constexpr std::uint64_t kSign = std::uint64_t{1} << (kWidth - 1);
      const Extended rounded = round_to(format, value.re);
      const auto size = static_cast<double>(std::fabs(rounded));
      if (std::isnan(size) && format.signs == Signs::kNoNegativeZero) return write_as(Bits{kSign}, to);
      if (std::isnan(size) && format.overflow == Overflow::kSaturate) return write_as(Bits{0}, to);
      std::uint64_t code =
          small_float_code(format, std::isfinite(size) ? size : static_cast<double>(format.max));
      if (!std::isfinite(size)) ++code;
      // A quiet NaN is infinity with the top bit of its fraction set.
      if (std::isnan(size) && format.overflow == Overflow::kInfinity)
        code |= std::uint64_t{1} << (format.digits - 2);
      write_as(static_cast<Bits>(code | (std::signbit(rounded) ? kSign : 0)), to);
    }};

// A block's scale is only a biased exponent. The last code is NaN.
inline constexpr Encoding kPowerOfTwo = {
    1,
    [](const Format& format, const std::byte* from) {
      const Extended size = std::ldexp(format.min_normal, std::to_integer<int>(*from));
      return Number{size > format.max ? kNan : size};
    },
    [](const Format& format, Number value, std::byte* to) {
      const Extended size = round_to(format, value.re);
      *to = static_cast<std::byte>(std::isnan(size) ? 0xff : std::ilogb(size / format.min_normal));
    }};

// Two's complement in the low four bits of a byte.
inline constexpr Encoding kNibbleInteger = {
    1,
    [](const Format&, const std::byte* from) {
      return Number{static_cast<Extended>((std::to_integer<int>(*from) + 8) % 16 - 8)};
    },
    [](const Format& format, Number value, std::byte* to) {
      kNativeInteger<std::int8_t>.store(format, value, to);
      *to &= std::byte{0xf};
    }};

inline constexpr Encoding kHalfComplex = {
    4,
    [](const Format& format, const std::byte* from) {
      return Number{load(format.part, from).re, load(format.part, from + 2).re};
    },
    [](const Format& format, Number value, std::byte* to) {
      store(format.part, {value.re}, to);
      store(format.part, {value.im}, to + 2);
    }};

}  // namespace ulpfuzz
