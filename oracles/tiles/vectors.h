// What the loops over arrays of doubles share.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

// The program runs on any x86-64, so each loop is compiled for three vector widths. glibc has vector forms of
// exp and log in libmvec, within 4 ULP of a double, but declares them only under -ffast-math.
#if defined(__GLIBC__) && !defined(__clang__)
#define ULPFUZZ_FOR_EACH_WIDTH [[gnu::target_clones("avx512f", "avx2", "default")]]
extern "C" {
[[gnu::simd("notinbranch")]] double exp(double) noexcept;
[[gnu::simd("notinbranch")]] double log(double) noexcept;
}
#else
#define ULPFUZZ_FOR_EACH_WIDTH
#endif

namespace ulpfuzz::tiles {

inline constexpr double kEndless = std::numeric_limits<double>::infinity();
inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// The largest power of two that is at most |x|.
[[gnu::always_inline]] inline double leading_power(double x) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7ff0'0000'0000'0000U);
}

// These return `a` if either is NaN.
[[gnu::always_inline]] inline double greater(double a, double b) { return b > a ? b : a; }
[[gnu::always_inline]] inline double lesser(double a, double b) { return b < a ? b : a; }
// This returns NaN if either is NaN, so an error that is unknown stays unknown.
[[gnu::always_inline]] inline double wider(double a, double b) { return a != a || a > b ? a : b; }

// Rounds to nearest even in a format that is narrower than double, and ignores its largest number. `scale` is
// 1.5 times 2^(53 - digits).
[[gnu::always_inline]] inline double rounded_by(double x, double scale, double min_normal) {
  const double shift = lesser(greater(leading_power(x), min_normal), 0x1p900) * scale;
  return (x + shift) - shift;
}

}  // namespace ulpfuzz::tiles
