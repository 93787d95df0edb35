#include "engine/trace/callable.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"

namespace ulpfuzz {

Callable parse_callable(const std::string& text) {
  namespace fs = std::filesystem;
  const std::size_t colon = text.rfind(':');
  const std::string function = colon == std::string::npos ? "" : text.substr(colon + 1);
  // Also accept two colons, as pytest writes them.
  const std::string place = expand_home(text.substr(0, text.find_last_not_of(':', colon) + 1));
  if (std::ranges::any_of(function, [](unsigned char letter) { return letter > 0x7f; }))
    throw UserError(
        fmt::format("the name '{0}' has a character outside ASCII, which a check cannot take; add 'kernel = "
                    "{0}' to its file, and name that",
                    one_line(function)));
  if (!is_dotted_name(function) || place.empty())
    throw UserError(fmt::format("'{}' names no function; write it like kernels.py:softmax", one_line(text)));
  std::error_code missing;
  if (!trimmed_lower(place).ends_with(".py") && is_dotted_name(place)) {
    const bool is_here =
        fs::is_directory(place.substr(0, place.find('.')), missing) || fs::exists(place + ".py", missing);
    if (is_here) require_utf8(fs::current_path(), "the folder");
    return {is_here ? fs::current_path().string() : "", place, place, function};
  }
  const fs::path file = fs::absolute(place).lexically_normal();
  require_utf8(file, "the path");
  if (!fs::is_regular_file(file, missing))
    throw UserError(
        fmt::format("there is no file '{}'; name the Python file that has {}", one_line(place), function));
  std::string module = file.stem().string();
  if (file.extension() != ".py" || module.find('.') != std::string::npos)
    throw UserError(fmt::format("Python cannot import '{}'; give it a name with one dot, that ends in .py",
                                one_line(place)));
  fs::path folder = file.parent_path();
  for (; fs::exists(folder / "__init__.py", missing) && is_dotted_name(folder.filename().string());
       folder = folder.parent_path())
    module = folder.filename().string() + (module == "__init__" ? "" : '.' + module);
  std::string alias = module;
  if (!is_dotted_name(module)) {
    std::ranges::replace_if(
        alias, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    if (std::isalpha(static_cast<unsigned char>(alias.front())) == 0) alias.insert(0, "file_");
  }
  return {folder.string(), module, alias, function};
}

}  // namespace ulpfuzz
