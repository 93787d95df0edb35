#include "core/spec/toml_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/file.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kDeepestKey = 8;
constexpr std::size_t kLongestKey = 128;

[[noreturn]] void refuse_key(const Location& where) {
  where.fail(fmt::format("this key is past the limit of {} parts of {} bytes each; shorten it", kDeepestKey,
                         kLongestKey));
}

std::string scalar_text(const toml::node& node, const Location& where) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  where.fail("this value is not usable; write a quoted string, a number, true or false, or a list of them");
}

void flatten(const toml::table& table, const TomlEntry& parent, std::vector<TomlEntry>& entries) {
  for (const auto& [key, node] : table) {
    TomlEntry entry = parent;
    entry.where.line = static_cast<int>(node.source().begin.line);
    entry.path.emplace_back(key.str());
    // Each entry holds a copy of its tables' names.
    if (entry.path.size() > kDeepestKey || key.str().size() > kLongestKey) refuse_key(entry.where);
    if (const auto* inner = node.as_table()) {
      flatten(*inner, entry, entries);
      continue;
    }
    if (node.is_array_of_tables()) {
      entry.path.emplace_back();
      for (std::size_t i = 0; i < node.as_array()->size(); ++i) {
        entry.path.back() = std::to_string(i);
        flatten(*node.as_array()->at(i).as_table(), entry, entries);
      }
      continue;
    }
    if (const auto* array = node.as_array()) {
      for (const toml::node& item : *array) entry.values.push_back(scalar_text(item, entry.where));
    } else {
      entry.values.push_back(scalar_text(node, entry.where));
      entry.is_number = node.is_number();
    }
    entries.push_back(std::move(entry));
  }
}

// toml++ bounds the nesting of values, but not of dotted keys, and recurses over those.
void refuse_long_lines(std::string_view text, Location where) {
  constexpr std::size_t kLongestLine = 8192;
  // Lists let dotted keys nest over many lines, so all lines with unusually many dots share one allowance.
  constexpr std::int64_t kFewDots = 32;
  std::int64_t dots_left = 4096;
  for (where.line = 1; !text.empty(); ++where.line) {
    const std::size_t length = std::min(text.size(), text.find('\n'));
    if (length > kLongestLine)
      where.fail(fmt::format("this line is past the limit of {} bytes; break it", kLongestLine));
    const std::string_view line = text.substr(0, length);
    const std::int64_t dots = std::ranges::count(line.substr(0, line.rfind('=') + 1), '.');
    if (dots > kFewDots && (dots_left -= dots) < 0) refuse_key(where);
    text.remove_prefix(std::min(text.size(), length + 1));
  }
}

}  // namespace

const std::string& TomlEntry::single() const {
  if (values.size() != 1)
    where.fail(fmt::format("'{}' takes one value; remove the list", one_line(path.back())));
  return values.front();
}

std::vector<TomlEntry> read_toml(const std::filesystem::path& file) {
  return parse_toml(read_text(file, kLargestToml), file);
}

std::vector<TomlEntry> parse_toml(std::string_view text, const std::filesystem::path& file) {
  TomlEntry root{{std::make_shared<std::string>(file.string())}};
  refuse_long_lines(text, root.where);
  std::vector<TomlEntry> entries;
  try {
    flatten(toml::parse(text), root, entries);
  } catch (const toml::parse_error& error) {
    root.where.line = static_cast<int>(error.source().begin.line);
    root.where.fail(fmt::format("not valid TOML ({}); write key = \"value\"", one_line(error.description())));
  }
  return entries;
}

}  // namespace ulpfuzz
