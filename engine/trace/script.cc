#include "engine/trace/script.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"
#include "core/spec/inner_call.h"

namespace ulpfuzz {
namespace {

constexpr std::uintmax_t kLargestScript = std::uintmax_t{16} << 20U;
constexpr double kYearSeconds = 365 * 24 * 3600;

// Finds the script's innermost line in Python's dump of a crashed thread.
std::string crash_line(const std::string& dump, const UserScript& script) {
  const std::string file = script.file.empty() ? "<string>" : script.file;
  const std::string mark = fmt::format("{}\", line ", file);
  const std::size_t found = dump.find(mark);
  return found == std::string::npos
             ? ""
             : one_line(fmt::format("{}:{}", file, std::atoi(&dump[found + mark.size()])));
}

// A script on a device starts with the library's own flags, and only the modes asked for.
std::vector<std::string> statements_for(const TargetInfo& target, const Dialect& dialect, bool judges) {
  std::vector<std::string> statements;
  const auto on_device = dialect.recording.find("on_device");
  if (judges && target.device != "cpu" && on_device != dialect.recording.end())
    statements = on_device->second;
  for (const std::string& mode : target.modes) {
    const std::vector<std::string>& own = dialect.modes.at(mode).statements;
    statements.insert(statements.end(), own.begin(), own.end());
  }
  return statements;
}

// For each API, the positions and keywords at which a binding may pass a tensor. A script may pass numbers
// there, which the library converts to a tensor.
std::map<std::string, std::set<nlohmann::json>> tensor_places(const Catalog& catalog) {
  std::map<std::string, std::set<nlohmann::json>> places;
  for (const Binding& binding : catalog.bindings()) {
    const std::vector<const Statement*> lines = binding.op->arguments();
    const std::vector<Expr>& passed = binding.rule->call.children;
    for (std::size_t i = 0; i < passed.size(); ++i) {
      const auto line = std::ranges::find(lines, passed[i].name, &Statement::name);
      if (passed[i].form != Expr::Form::kName || line == lines.end()) continue;
      if (!calls((*line)->value, "tensor") || (*line)->value.form == Expr::Form::kList) continue;
      places[binding.api].insert(passed[i].keyword.empty() ? nlohmann::json(i)
                                                           : nlohmann::json(passed[i].keyword));
    }
  }
  return places;
}

}  // namespace

nlohmann::json recorder_setup(const TargetInfo& target, const Catalog& catalog, const RecordingPlan& plan) {
  std::set<std::string> described;
  for (const Binding& binding : catalog.bindings()) {
    if (is_one_call(*binding.rule)) described.insert(binding.api);
  }
  // A script may hold a standard dtype that its library has only through another package.
  std::set<std::string_view> dtypes;
  for (const DType dtype : standard_dtypes()) dtypes.insert(name_of(dtype));
  for (const DType dtype : catalog.dialect().dtypes) dtypes.insert(name_of(dtype));
  return {{"library", target.library},
          {"dtypes", dtypes},
          {"device", target.device},
          {"statements", statements_for(target, catalog.dialect(), plan.judges)},
          {"imports", target.setup.imports},
          {"modules", target.setup.modules},
          {"folders", target.setup.folders},
          {"aliases", target.setup.aliases},
          {"recording", plan.file.string()},
          {"values", plan.keeps_values ? values_beside(plan.file).string() : ""},
          {"trail", plan.trail.string()},
          {"value_log", plan.value_log.string()},
          {"nudge", plan.nudge},
          {"observer", plan.observer},
          {"steps", plan.steps.string()},
          {"judges", plan.judges},
          {"patience", std::llround(std::ceil(plan.call_seconds))},
          {"described", described},
          {"tensor_places", tensor_places(catalog)},
          {"rules", catalog.dialect().recording}};
}

std::string UserScript::text() const { return file.empty() ? code + '\n' : read_text(file, kLargestScript); }

ScriptRun record_script(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                        const RecordingPlan& plan, const std::filesystem::path& worker_folder) {
  ScratchFolder scratch;
  for (const char* name : {"comparisons", "compared values"}) scratch.add_nameless(name);
  nlohmann::json setup = recorder_setup(target, catalog, plan);
  setup.update({{"script", script.file},
                {"code", script.code},
                {"arguments", script.arguments},
                {"comparisons", (scratch.path() / "comparisons").string()},
                {"compared_values", (scratch.path() / "compared values").string()},
                {"last_words", (scratch.path() / "last words").string()}});
  write_text(scratch.path() / "setup.json",
             setup.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  const std::chrono::seconds timeout(std::llround(std::ceil(plan.seconds.value_or(kYearSeconds))));
  const auto start = std::chrono::steady_clock::now();
  const std::optional<int> status =
      run_to_end({{target.python, "-B", worker_folder / "record.py", scratch.path() / "setup.json"},
                  {},
                  true,
                  target.setup.environment,
                  timeout});
  std::error_code missing;
  if (!status || std::filesystem::file_size(plan.file, missing) == 0 || missing) {
    if (status && !target.setup.modules.empty())
      throw EnvironmentError(
          fmt::format("target '{}': {} cannot import {} and each --import; its error is above",
                      one_line(target.name), target.python, target.library));
    throw EnvironmentError(fmt::format(
        "target '{}': {} cannot import {}; install it there, or name another environment with {}@ENV",
        one_line(target.name), target.python, target.library, target.library));
  }
  const bool was_stopped = std::chrono::steady_clock::now() - start >= timeout;
  ScriptRun run{read_recording(plan.file, plan.judges ? kMostJudgedCalls : kMostDistinctCalls),
                judge_compiled_calls(scratch.path() / "comparisons", scratch.path() / "compared values")};
  run.was_stopped = was_stopped;
  const bool is_in_call = std::ranges::count(run.recording.calls, false, &RecordedCall::has_ended) > 0;
  const int signal = *status - 128;
  if (run.was_stopped || (signal <= 0 && (!is_in_call || run.recording.is_finished))) return run;
  run.crash = Crashed{signal > 0 ? signal_name(signal) : fmt::format("exit status {}", *status)};
  if (signal == SIGALRM && is_in_call) run.crash = TimedOut{std::ceil(plan.call_seconds)};
  // SIGKILL comes from the kernel's out-of-memory killer or from a person, and not from the library.
  if (signal == SIGKILL) run.crash = Unsupported{"it was killed, most likely for lack of memory", true};
  run.crash_source = crash_line(read_text(scratch.path() / "last words", kLargestScript), script);
  return run;
}

}  // namespace ulpfuzz
