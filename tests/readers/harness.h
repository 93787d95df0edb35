// What the libFuzzer programs share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace ulpfuzz {

inline std::filesystem::path shipped_configs() {
  return std::filesystem::path(ULPFUZZ_SOURCE_DIR) / "configs";
}

inline std::string text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void must(bool holds, const char* preconditions) {
  if (holds) return;
  std::fprintf(stderr, "Broken: %s\n", preconditions);
  std::abort();
}

inline bool is_one_line(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; });
}

}  // namespace ulpfuzz
