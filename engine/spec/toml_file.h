// A TOML file as a flat list of settings, each with its line.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/spec/syntax.h"

namespace ulpfuzz {

struct TomlEntry {
  Location where;
  // The key, after the names of the tables that hold it. A table in an array goes by its position too.
  std::vector<std::string> path;
  // A string, number or boolean as text, or an array of them.
  std::vector<std::string> values;

  // Throws UserError unless there is exactly one value.
  [[nodiscard]] const std::string& single() const;
};

// Throws UserError with the file and line. The limit is 1 MiB.
std::vector<TomlEntry> read_toml(const std::filesystem::path& file);

}  // namespace ulpfuzz
