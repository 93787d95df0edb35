#include "engine/app/libraries.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <sstream>

#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/process.h"
#include "engine/triage/cause.h"

namespace ulpfuzz {
namespace {

// Exits with kFirstFound plus the place of the first that is installed. A folder here that is named like a
// library is not taken for it.
constexpr const char* kFindLibrary = R"(
import importlib.util, sys
sys.path = [each for each in sys.path if each]
sys.exit(next((100 + i for i, name in enumerate(sys.argv[1:]) if importlib.util.find_spec(name)), 0)))";
constexpr int kFirstFound = 100;

std::size_t first_installed(const Host& host) {
  const auto python =
      host.python.empty() ? on_path({"python3", "python"}) : std::filesystem::path(host.python);
  if (!python) return 0;
  const ScratchFolder scratch;
  std::vector<std::string> words = {python->string(), "-c", kFindLibrary};
  for (const Dialect& dialect : all_dialects()) words.push_back(dialect.library);
  const int place = run_to_end({words, scratch.path() / "said"}).value_or(0) - kFirstFound;
  return place >= 0 && place < std::ssize(all_dialects()) ? place : 0;
}

bool imports(const std::string& source, const std::string& library) {
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace_if(
        line, [](char letter) { return letter == ',' || letter == ';' || letter == '.'; }, ' ');
    line = ' ' + line + ' ';
    if (line.find(" import ") != std::string::npos && line.find(' ' + library + ' ') != std::string::npos)
      return true;
  }
  return false;
}

bool is_selected(const std::string& api, const std::string& glob) {
  return fnmatch(glob.c_str(), api.c_str(), 0) == 0;
}

// Replaces the globs of each library by its APIs for the ops that they select in any.
void share_out_apis(const std::vector<std::string>& globs, std::vector<Options>& parts) {
  std::deque<Workbench> benches;
  for (const Options& part : parts) benches.emplace_back(part);
  std::set<std::string> ops;
  for (const std::string& glob : globs) {
    bool has_match = false;
    for (Workbench& bench : benches) {
      for (const Binding& binding : bench.catalog().bindings()) {
        if (!is_selected(binding.api, glob)) continue;
        ops.insert(binding.op->name);
        has_match = true;
      }
    }
    if (has_match) continue;
    const auto own = std::ranges::find(parts, library_of_api(glob), &Options::library);
    benches[own == parts.end() ? 0 : own - parts.begin()].refuse_glob(glob, {});
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::set<std::string> named;
    std::set<std::string> alike;
    for (const Binding& binding : benches[i].catalog().bindings()) {
      if (benches[i].selects(binding.api)) named.insert(binding.api);
      if (ops.contains(binding.op->name)) alike.insert(binding.api);
    }
    if (alike.empty()) {
      throw UserError(fmt::format(
          "{} has no described API for what --api selects; widen --api, or leave it out", parts[i].library));
    }
    const std::set<std::string>& chosen = named.empty() ? alike : named;
    parts[i].apis.assign(chosen.begin(), chosen.end());
  }
}

}  // namespace

const std::vector<Dialect>& all_dialects() {
  static const std::vector<Dialect> dialects = [] {
    const std::filesystem::path configs = data_folder() / "configs";
    std::vector<Dialect> loaded;
    for (const std::string& library : known_libraries(configs))
      loaded.push_back(load_dialect(configs / "dialects" / (library + ".toml")));
    std::ranges::stable_sort(loaded, {}, &Dialect::preference);
    return loaded;
  }();
  return dialects;
}

std::vector<TargetSpec> check_targets(const Options& options) {
  if (options.targets.size() > kMostTargets)
    throw UserError(fmt::format("the limit is {} targets; split the campaign", kMostTargets));
  const std::vector<std::string> libraries = known_libraries(data_folder() / "configs");
  std::vector<TargetSpec> specs;
  for (const std::string& text : options.targets) {
    if (!options.compares && std::ranges::count(specs, text, &TargetSpec::text) > 0)
      throw UserError(fmt::format("target '{}' is given twice; remove one", one_line(text)));
    specs.push_back(parse_target(text, libraries));
  }
  return specs;
}

std::string library_of_api(const std::string& api) {
  for (const Dialect& dialect : all_dialects()) {
    if (api.starts_with(dialect.api_prefix)) return dialect.library;
  }
  return "";
}

std::string default_library(const Options& options) {
  if (!options.library.empty()) return options.library;
  for (const std::string& glob : options.apis) {
    if (std::string library = library_of_api(glob); !library.empty()) return library;
  }
  static const std::size_t installed = first_installed(options.host);
  return all_dialects().at(installed).library;
}

std::string library_of_script(const std::string& source, const Options& options) {
  for (const Dialect& dialect : all_dialects()) {
    if (imports(source, dialect.library)) return dialect.library;
  }
  return default_library(options);
}

std::vector<Options> options_by_library(const Options& options) {
  std::vector<Options> parts;
  for (const TargetSpec& spec : check_targets(options)) {
    auto part = std::ranges::find(parts, spec.library, &Options::library);
    if (part == parts.end()) {
      part = parts.insert(part, options);
      part->library = spec.library;
      part->targets.clear();
      // What has no description has no meaning that two libraries share.
      part->described_only = true;
    }
    part->targets.push_back(spec.text);
  }
  if (parts.size() < 2) return {options};
  for (Options& part : parts) {
    if (options.calls) part.calls = *options.calls * std::ssize(part.targets) / std::ssize(options.targets);
  }
  if (!options.apis.empty()) share_out_apis(options.apis, parts);
  return parts;
}

}  // namespace ulpfuzz
