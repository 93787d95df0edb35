#include "core/spec/transform_module.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "core/base/file.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kLargestModule = std::size_t{1} << 20U;

// The names in Python source, apart from attributes and the words of comments and strings.
std::vector<std::string_view> python_names(std::string_view source) {
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::vector<std::string_view> names;
  for (std::size_t at = 0, end = 0; at < source.size(); at = std::max(end, at + 1)) {
    if (source[at] == '#' || source[at] == '"') {
      end = std::min(source.find_first_of(source[at] == '#' ? "\n" : "\"\n", at + 1), source.size()) + 1;
      continue;
    }
    end = std::find_if_not(source.begin() + at, source.end(), is_in_name) - source.begin();
    if (end > at && (at == 0 || source[at - 1] != '.')) names.push_back(source.substr(at, end - at));
  }
  return names;
}

// Rewrites each `def` on one line, with only the names and defaults of its parameters.
std::string without_annotations(std::string_view source) {
  std::string plain;
  for (std::size_t start = 0; (start = source.find("def ")) != std::string_view::npos;) {
    const std::size_t open = source.find('(', start) + 1;
    plain += source.substr(0, open);
    bool is_annotation = false;
    int depth = 0;
    for (const char letter : source.substr(open, source.find(')', open) - open)) {
      depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
      if (letter == ':' || (depth == 0 && (letter == ',' || letter == '='))) is_annotation = letter == ':';
      if (!is_annotation && letter != ' ' && letter != '\n') plain += letter;
      if (!is_annotation && letter == ',') plain += ' ';
    }
    plain += ')';
    source.remove_prefix(std::min(source.find(":\n", open), source.size()));
  }
  return plain += source;
}

}  // namespace

TransformModule::TransformModule(const std::filesystem::path& file, const std::vector<std::string>& harness) {
  if (!std::filesystem::exists(file)) return;
  std::string own = read_text(file, kLargestModule);
  for (const std::string& each : harness)
    own += "\n\n" + read_text(file.parent_path() / (each + ".py"), kLargestModule);
  for (const std::string_view name : python_names(own)) own_names_.emplace(name);
  // The formatter leaves two blank lines between top-level functions, and never inside one.
  const std::string both =
      read_text(file.parent_path() / "shared_transforms.py", kLargestModule) + "\n\n" + own;
  for (std::size_t at = 0; (at = both.find("\ndef ", at)) != std::string::npos;) {
    const std::size_t end = std::min(both.find("\n\n\n", ++at), both.size() - 1);
    const std::string source = without_annotations(std::string_view(both).substr(at, end - at)) + "\n\n";
    const std::vector<std::string_view> names = python_names(source);
    for (const std::string_view name : names) {
      if (source[name.data() - source.data() + name.size()] == '(') called_.emplace(name);
    }
    functions_[std::string(names.at(1))] = source;
  }
}

bool TransformModule::has(std::string_view function) const {
  return functions_.contains(function) && own_names_.contains(function);
}

std::string TransformModule::source_for(std::string_view script) const {
  std::string source;
  std::set<std::string_view> copied;
  std::vector<std::string_view> names = python_names(script);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto found = functions_.find(names[i]);
    if (found == functions_.end() || !copied.insert(names[i]).second) continue;
    source += found->second;
    std::ranges::copy(python_names(found->second), std::back_inserter(names));
  }
  return source;
}

}  // namespace ulpfuzz
