#include "engine/cli/libraries.h"

#include <cmath>
#include <sstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

// This exits with kFirstFound plus the place of the first library that is installed. A folder in the working
// folder that is named like a library is not taken for it.
constexpr const char* kFindLibrary = R"(
import importlib.util, sys
sys.path = [each for each in sys.path if each]
sys.exit(next((100 + i for i, name in enumerate(sys.argv[1:]) if importlib.util.find_spec(name)), 0)))";
constexpr int kFirstFound = 100;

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

bool has_gpu_driver() {
  std::error_code missing;
  return std::filesystem::exists("/dev/nvidiactl", missing) || std::filesystem::exists("/dev/dxg", missing);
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

std::string library_of_apis(const std::vector<std::string>& apis) {
  for (const std::string& api : apis) {
    for (const Dialect& dialect : all_dialects()) {
      if (api.starts_with(dialect.api_prefix)) return dialect.library;
    }
  }
  return "";
}

std::string library_of_script(const std::string& source) {
  const auto order_of = [](const Dialect& each) { return each.script_preference.value_or(each.preference); };
  const Dialect* first = nullptr;
  for (const Dialect& dialect : all_dialects()) {
    if (imports(source, dialect.library) && (first == nullptr || order_of(dialect) < order_of(*first)))
      first = &dialect;
  }
  return first == nullptr ? "" : first->library;
}

std::vector<std::string> runtimes_of_file(const std::string& file) {
  std::vector<std::string> runtimes;
  for (const Dialect& dialect : all_dialects()) {
    if (dialect.is_runtime() && trimmed_lower(file).ends_with(dialect.model_suffix))
      runtimes.push_back(dialect.library);
  }
  return runtimes;
}

std::string first_installed(const std::vector<std::string>& libraries, const Host& host) {
  const auto python =
      host.python.empty() ? on_path({"python3", "python"}) : std::filesystem::path(host.python);
  if (!python) return "";
  std::vector<std::string> words = {python->string(), "-c", kFindLibrary};
  words.insert(words.end(), libraries.begin(), libraries.end());
  const int place = run_to_end({words, "/dev/null"}).value_or(0) - kFirstFound;
  return place >= 0 && place < std::ssize(libraries) ? libraries[place] : "";
}

std::vector<TargetSpec> targets_or_default(std::vector<TargetSpec> named, const std::string& library,
                                           const Host& host) {
  if (!named.empty()) return named;
  if (!library.empty()) return {parse_target_spec(library)};
  std::vector<std::string> libraries;
  for (const Dialect& dialect : all_dialects()) libraries.push_back(dialect.library);
  static const std::string installed = first_installed(libraries, host);
  return {parse_target_spec(installed.empty() ? libraries.at(0) : installed)};
}

std::vector<std::vector<TargetSpec>> targets_by_library(const std::vector<TargetSpec>& targets) {
  std::map<std::string, std::size_t> places;
  for (const TargetSpec& spec : targets) places.emplace(spec.library, places.size());
  std::vector<std::vector<TargetSpec>> lists(std::max<std::size_t>(places.size(), 1));
  for (const TargetSpec& spec : targets) lists[places[spec.library]].push_back(spec);
  return lists;
}

Library load_library(const std::vector<TargetSpec>& named, const std::string& library,
                     const LibraryOptions& options, const Host& host, const Pythons& pythons) {
  const auto with_python = [&](TargetSpec spec) {
    if (spec.environment.empty()) spec.environment = host.python;
    if (const auto python = pythons.find(spec.text); python != pythons.end() && is_program(python->second))
      spec.environment = python->second;
    return spec;
  };
  std::vector<TargetSpec> specs = targets_or_default(named, library, host);
  const std::string name = specs.front().library;
  for (TargetSpec& spec : specs) {
    if (spec.library != name)
      throw UserError(fmt::format(
          "the targets are of {} and {}; give those of one library, or compare the two with 'fuzz'", name,
          spec.library));
    spec = with_python(spec);
  }
  auto catalog = std::make_unique<Catalog>(data_folder() / "configs", name);
  for (const std::filesystem::path& file : options.descriptions) catalog->add_file(file);
  TargetRequest request{catalog->dialect(), std::move(specs),
                        std::chrono::milliseconds(std::llround(1000 * options.timeout_seconds)),
                        options.modules};
  return {std::move(catalog), std::move(request),
          named.empty() ? std::optional(with_python(parse_target_spec(name + ":cuda"))) : std::nullopt};
}

void refuse_casts(const Library& library) {
  for (const auto& [mode, setup] : library.dialect().modes) {
    for (const TargetSpec& spec : library.request.specs) {
      if (setup.casts_operands && !library.allows_casts && std::ranges::count(spec.modes, mode) > 0)
        throw UserError(
            fmt::format("the mode '{}' changes the dtypes of calls, and so suits whole models; use it with "
                        "judge, explain or 'fuzz --model'",
                        mode));
    }
  }
}

TargetPool start_targets(const Library& library, const Host& host, bool warms_up) {
  refuse_casts(library);
  TargetRequest request = library.request;
  request.warms_up = warms_up;
  TargetPool pool(std::move(request));
  pool.await_targets();
  if (!library.default_gpu) return pool;
  try {
    // Without a driver there is no need to import the library a second time.
    if (has_gpu_driver() && library.dialect().devices.contains("cuda") && !pool.targets().front().is_cuda())
      pool.add(*library.default_gpu);
  } catch (const EnvironmentError& reason) {
    fmt::print(stderr, "Not using CUDA: {}\n", reason.what());
  }
  for (const TargetInfo& target : pool.targets()) {
    if (host.is_command_line()) fmt::print(stderr, "No --target given: using {}\n", target_text(target));
  }
  return pool;
}

Execution execution_of(const Library& library) {
  Execution execution = Execution::kEager;
  for (const TargetSpec& spec : library.request.specs) {
    for (const auto& [mode, setup] : library.dialect().modes) {
      if (std::ranges::count(spec.modes, mode) == 0) continue;
      if (setup.compilation.is_batched()) return Execution::kCompiledInBatches;
      if (!setup.compiler.empty()) execution = Execution::kCompiled;
    }
  }
  return execution;
}

}  // namespace ulpfuzz
