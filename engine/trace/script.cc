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
  if (!script.model_file.empty()) return one_line(script.model_file);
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
  // A runtime's settings are read back from each model that the script loads.
  if (dialect.is_runtime()) return statements;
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

std::string comparisons_of(const std::string& library) { return "comparisons of " + library; }
std::string compared_values_of(const std::string& library) { return "compared values of " + library; }

// The settings of one library's recorder, whose temporary files are added to `scratch`.
nlohmann::json script_setup(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                            const RecordingPlan& plan, ScratchFolder& scratch) {
  scratch.add_nameless(comparisons_of(target.library));
  scratch.add_nameless(compared_values_of(target.library));
  nlohmann::json setup = recorder_setup(target, catalog, plan);
  setup.update({{"script", script.file},
                {"code", script.code},
                {"arguments", script.arguments},
                {"model_file", script.model_file},
                {"guests", nlohmann::json::array()},
                {"comparisons", (scratch.path() / comparisons_of(target.library)).string()},
                {"compared_values", (scratch.path() / compared_values_of(target.library)).string()}});
  if (const auto& original = script.original)
    setup["original"] = {original->folder, original->module, original->function};
  return setup;
}

bool has_contents(const std::filesystem::path& file) {
  std::error_code missing;
  return std::filesystem::file_size(file, missing) > 0 && !missing;
}

bool is_in_call(const ScriptRun& run) {
  return std::ranges::count(run.recording.calls, false, &RecordedCall::has_ended) > 0;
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
          {"api_prefix", target.api_prefix},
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
                        const RecordingPlan& plan, const std::filesystem::path& worker_folder,
                        const std::vector<Guest>& guests) {
  ScratchFolder scratch;
  nlohmann::json setup = script_setup(script, target, catalog, plan, scratch);
  setup["last_words"] = (scratch.path() / "last words").string();
  std::map<std::string, std::string> environment = target.setup.environment;
  for (const Guest& guest : guests) {
    RecordingPlan own = plan;
    own.file = guest.recording;
    setup["guests"].push_back(script_setup(script, guest.target, *guest.catalog, own, scratch));
    environment.insert(guest.target.setup.environment.begin(), guest.target.setup.environment.end());
  }
  write_text(scratch.path() / "setup.json",
             setup.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  const std::chrono::seconds timeout(std::llround(std::ceil(plan.seconds.value_or(kYearSeconds))));
  const auto start = std::chrono::steady_clock::now();
  const std::optional<int> status =
      run_to_end({{target.python, "-B", worker_folder / "record.py", scratch.path() / "setup.json"},
                  {},
                  true,
                  environment,
                  timeout});
  if (!status || !has_contents(plan.file)) {
    if (status && !target.setup.modules.empty())
      throw EnvironmentError(
          fmt::format("target '{}': {} cannot import {} and each --import; its error is above",
                      one_line(target.name), target.python, target.library));
    throw EnvironmentError(fmt::format(
        "target '{}': {} cannot import {}; install it there, or name another environment with {}@ENV",
        one_line(target.name), target.python, target.library, target.library));
  }
  const bool was_stopped = std::chrono::steady_clock::now() - start >= timeout;
  const auto run_of = [&](const std::string& library, const std::filesystem::path& file) {
    ScriptRun run{read_recording(file, plan.judges ? kMostJudgedCalls : kMostDistinctCalls),
                  judge_compiled_calls(scratch.path() / comparisons_of(library),
                                       scratch.path() / compared_values_of(library))};
    run.was_stopped = was_stopped;
    return run;
  };
  ScriptRun run = run_of(target.library, plan.file);
  for (const Guest& guest : guests) {
    if (has_contents(guest.recording)) run.guests.push_back(run_of(guest.target.library, guest.recording));
  }
  const auto busy_guest = std::ranges::find_if(run.guests, is_in_call);
  ScriptRun& owner = busy_guest == run.guests.end() ? run : *busy_guest;
  const int signal = *status - 128;
  if (was_stopped || (signal <= 0 && (!is_in_call(owner) || owner.recording.is_finished))) return run;
  owner.crash = Crashed{signal > 0 ? signal_name(signal) : fmt::format("exit status {}", *status)};
  if (signal == SIGALRM && is_in_call(owner)) owner.crash = TimedOut{std::ceil(plan.call_seconds)};
  // SIGKILL comes from the kernel's out-of-memory killer or from a person, and not from the library.
  if (signal == SIGKILL) owner.crash = Unsupported{"it was killed, most likely for lack of memory", true};
  owner.crash_source = crash_line(read_text(scratch.path() / "last words", kLargestScript), script);
  return run;
}

}  // namespace ulpfuzz
