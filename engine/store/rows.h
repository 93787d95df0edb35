// The layout of rows, which save_state.cc and load_state.cc share.
#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// A row of coverage holds this many features, so that only the last row is ever written again.
inline constexpr std::size_t kFeaturesInRow = 4096;

// A row holds numbers as memory does, in little-endian order.
template <class Number>
std::string_view bytes_of(std::span<const Number> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

template <class Number>
std::vector<Number> numbers_in(std::string_view bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  if (!numbers.empty()) std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(Number));
  return numbers;
}

}  // namespace ulpfuzz
