#include "engine/cli/model_file.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/program/text.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

// The dialect's harness refuses a model's file or its inputs by ending with this exception.
constexpr std::string_view kRefusalOfInputs = "the script ended with SystemExit: ";
constexpr std::uint64_t kLongestAxis = std::uint64_t{1} << 31U;

}  // namespace

std::map<std::string, std::int64_t> parse_named_sizes(const FlagValues& values) {
  std::map<std::string, std::int64_t> sizes;
  for (const std::string& each : values) {
    const std::size_t equals = each.rfind('=');
    if (equals == std::string::npos || equals == 0)
      throw UserError(fmt::format("'{}' names no axis; write it like batch_size=2", one_line(each)));
    sizes[each.substr(0, equals)] =
        static_cast<std::int64_t>(parse_integer(each.substr(equals + 1), 0, kLongestAxis));
  }
  return sizes;
}

std::vector<TargetSpec> targets_for(const ScriptWords& words, std::vector<TargetSpec> named,
                                    const Host& host) {
  const std::string& file = words.script.file;
  const std::vector<std::string> runtimes = runtimes_of_file(file);
  if (runtimes.empty())
    return targets_or_default(std::move(named), library_of_script(words.source.text()), host);
  std::error_code missing;
  if (!std::filesystem::is_regular_file(file, missing))
    throw UserError(fmt::format("there is no file '{}'; name the model's file", one_line(file)));
  for (const TargetSpec& each : named) {
    if (std::ranges::count(runtimes, each.library) == 0)
      throw UserError(fmt::format("{} does not run '{}'; give a target of {}", each.library, one_line(file),
                                  fmt::join(runtimes, " or ")));
  }
  if (!named.empty()) return named;
  const std::string installed = first_installed(runtimes, host);
  return {parse_target_spec(installed.empty() ? runtimes.front() : installed)};
}

void refuse_model_options(const ModelFileOptions& options) {
  if (!options.inputs.empty() || !options.sizes.empty() || options.seed || options.original)
    throw UserError(
        "--inputs, --size, --input-seed and --ref are about a model's file; name one, or leave them out");
}

void refuse_runtime_settings(const TargetSpec& target, const Dialect& dialect) {
  if (dialect.is_runtime() && (!target.modes.empty() || target.device != "cpu"))
    throw UserError(
        fmt::format("target '{}': a script chooses its runtime's device and settings itself; leave them "
                    "out, or give the model's file",
                    one_line(target.text)));
}

UserScript script_on(const TargetInfo& target, const Dialect& dialect, const UserScript& given,
                     const ModelFileOptions& options) {
  if (!is_model_file(given.file)) {
    refuse_model_options(options);
    refuse_runtime_settings({.text = target.name, .device = target.device, .modes = target.modes}, dialect);
    return given;
  }
  std::vector<std::string> inputs;
  for (const std::string& each : options.inputs) {
    require_utf8(each, "the path");
    inputs.push_back(ulpfuzz::quoted(expand_home(each)));
  }
  std::vector<std::string> sizes;
  for (const auto& [name, size] : options.sizes)
    sizes.push_back(fmt::format("{}: {}", ulpfuzz::quoted(name), size));
  const std::string call =
      dialect.fill("run_model", {{"file", ulpfuzz::quoted(given.file)},
                                 {"inputs", fmt::format("[{}]", fmt::join(inputs, ", "))},
                                 {"sizes", fmt::format("{{{}}}", fmt::join(sizes, ", "))},
                                 {"seed", std::to_string(options.seed.value_or(0))}});
  return {.code = standalone_script(call, target, dialect),
          .model_file = given.file,
          .original = options.original};
}

void refuse_bad_inputs(const UserScript& script, const Results& results) {
  for (const Unjudged& gap : results.unjudged) {
    if (!script.model_file.empty() && gap.reason.starts_with(kRefusalOfInputs))
      throw UserError(gap.reason.substr(kRefusalOfInputs.size()));
  }
}

}  // namespace ulpfuzz
