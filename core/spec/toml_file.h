// A TOML file as a flat list of settings, each with its line.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/spec/syntax.h"

namespace ulpfuzz {

struct TomlEntry {
  Location where;
  // The key, after the names of the tables that hold it. A table in an array goes by its position too.
  std::vector<std::string> path;
  // A string, number or boolean as text, or an array of them.
  std::vector<std::string> values;
  // Whether the value was written as one number, whose text may then have lost a zero.
  bool is_number = false;

  // Throws UserError unless there is exactly one value.
  [[nodiscard]] const std::string& single() const;
};

inline constexpr std::size_t kLargestToml = 1U << 20U;

// Both throw UserError with the file and line. For parse_toml, `file` only names the text.
std::vector<TomlEntry> parse_toml(std::string_view text, const std::filesystem::path& file);
std::vector<TomlEntry> read_toml(const std::filesystem::path& file);

}  // namespace ulpfuzz
