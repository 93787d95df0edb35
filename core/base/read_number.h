// Numbers from text, alike on every host.
#pragma once

#include <charconv>
#include <cmath>
#include <type_traits>

namespace ulpfuzz {

// Works like std::from_chars, but reads subnormals. A bundle may meet the C++ library of GCC 11, which
// reports them as out of range.
template <class T>
std::from_chars_result read_chars(const char* first, const char* last, T& value) {
  const std::from_chars_result read = std::from_chars(first, last, value);
  if constexpr (std::is_same_v<T, double>) {
    if (read.ec != std::errc::result_out_of_range) return read;
    long double wide = 0;
    const std::from_chars_result again = std::from_chars(first, last, wide);
    if (std::fpclassify(static_cast<double>(wide)) != FP_SUBNORMAL) return read;
    value = static_cast<double>(wide);
    return again;
  }
  return read;
}

}  // namespace ulpfuzz
