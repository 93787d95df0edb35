#include "engine/cli/script_words.h"

#include <fmt/format.h>

#include "engine/app/libraries.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

std::string code_that_runs(const std::string& module, Options& options) {
  // Python runs a file with a dash in its name this way, though it cannot import one.
  std::string plain = module;
  std::ranges::replace(plain, '-', '_');
  if (module.starts_with('-') || module.ends_with(".py") || !is_dotted_name(plain))
    throw UserError(
        fmt::format("-m: '{}' is no module's name; give it as 'import' would take it", one_line(module)));
  std::string path = module;
  std::ranges::replace(path, '.', '/');
  std::error_code missing;
  for (const std::string& file : {path + ".py", path + "/__main__.py"}) {
    if (options.targets.empty() && std::filesystem::is_regular_file(file, missing))
      options.library = library_of_script(UserScript{file}.text(), options);
  }
  return fmt::format("import runpy\nrunpy.run_module({}, run_name=\"__main__\", alter_sys=True)",
                     ulpfuzz::quoted(module));
}

}  // namespace

UserScript script_in(std::vector<std::string> words, Options& options) {
  for (const std::string& word : words) require_utf8(word, "the word");
  // People paste the command that they run it with.
  if (words.size() > 1 && (words.front() == "python" || words.front() == "python3"))
    words.erase(words.begin());
  const std::string& first = words.front();
  if (first != "-c" && first != "-m") return {expand_home(first), "", {words.begin() + 1, words.end()}};
  if (words.size() == 1)
    throw UserError(fmt::format("{} needs {}; give it", first, first == "-c" ? "code" : "a module's name"));
  return {"", first == "-c" ? words[1] : code_that_runs(words[1], options), {words.begin() + 2, words.end()}};
}

}  // namespace ulpfuzz
