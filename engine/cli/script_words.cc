#include "engine/cli/script_words.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"

namespace ulpfuzz {
namespace {

std::string code_that_runs(const std::string& module) {
  // Python runs a file with a dash in its name this way, though it cannot import one.
  std::string plain = module;
  std::ranges::replace(plain, '-', '_');
  if (module.starts_with('-') || module.ends_with(".py") || !is_dotted_name(plain))
    throw UserError(
        fmt::format("-m: '{}' is no module's name; give it as 'import' would take it", one_line(module)));
  return fmt::format("import runpy\nrunpy.run_module({}, run_name=\"__main__\", alter_sys=True)",
                     ulpfuzz::quoted(module));
}

UserScript source_of(std::string module) {
  std::ranges::replace(module, '.', '/');
  std::error_code missing;
  for (const std::string& file : {module + "/__main__.py", module + ".py"}) {
    if (std::filesystem::is_regular_file(file, missing)) return {file};
  }
  return {};
}

}  // namespace

ScriptWords parse_script(std::vector<std::string> words) {
  for (const std::string& word : words) require_utf8(word, "the word");
  // People paste the command that they run it with.
  if (words.size() > 1 && (words.front() == "python" || words.front() == "python3"))
    words.erase(words.begin());
  const std::string& first = words.front();
  if (first != "-c" && first != "-m")
    return {{expand_home(first), "", {words.begin() + 1, words.end()}}, {expand_home(first)}};
  if (words.size() == 1)
    throw UserError(fmt::format("{} needs {}; give it", first, first == "-c" ? "code" : "a module's name"));
  const UserScript script{
      "", first == "-c" ? words[1] : code_that_runs(words[1]), {words.begin() + 2, words.end()}};
  return {script, first == "-c" ? script : source_of(words[1])};
}

ScriptWords script_of(std::string_view command, const std::optional<std::vector<std::string>>& given,
                      const std::string& code) {
  std::vector<std::string> words = given.value_or(std::vector<std::string>{});
  if (!code.empty()) words.insert(words.begin(), {"-c", code});
  if (words.empty())
    throw UserError(fmt::format("{} needs a script, -m MODULE or -c CODE; give one", command));
  return parse_script(std::move(words));
}

}  // namespace ulpfuzz
