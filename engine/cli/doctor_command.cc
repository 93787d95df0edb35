#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/api_selection.h"
#include "engine/cli/commands.h"
#include "engine/cli/gpu_checks.h"
#include "engine/fuzz/op_source.h"
#include "engine/report/output_folder.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

const Flag kGpuFlag("gpu", "", kCommandLine, parse_switch,
                    "Also run the GPU checklist on each target; --out saves what it saw");

struct DoctorOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::optional<std::filesystem::path> out = read.find(kOutFlag);
  LibraryOptions library{read};
  bool wants_gpu = read(kGpuFlag);
};

// A line must reach a pipe or a log before a later check hangs.
void show_line(std::string_view outcome, std::string_view text) {
  fmt::print("{:8}{}\n", outcome, text);
  std::fflush(stdout);
}

// Runs one check, which returns what it saw or throws EnvironmentError.
template <class Check>
bool attempt(std::string_view subject, Check check) {
  try {
    show_line("ok", fmt::format("{}: {}", subject, check()));
    return true;
  } catch (const EnvironmentError& reason) {
    show_line("FAILED", fmt::format("{}: {}", subject, reason.what()));
    return false;
  }
}

// The sine of a huge argument needs an exact reduction, which emulated or mis-linked arithmetic gets wrong.
std::string check_reference() {
  Graph graph;
  const NodeId sine = graph.apply(Primitive::kSin, {{1e300}});
  graph.set_precision(0, DType::kFloat64);
  const auto value_at = [&](Precision precision) {
    Budget budget;
    const auto arrays = evaluate({graph, {}, nullptr, Profile{}, budget}, {sine}, precision);
    return arrays ? arrays->front().at({}).re : kNan;
  };
  if (!(std::fabs(value_at(Precision::kExtended) - value_at(Precision::kMultiprecision)) < 1e-18L)) {
    throw EnvironmentError(
        "long double and MPFR disagree on sin(1e300); run on real hardware, not under an emulator or "
        "Valgrind");
  }
  return "long double and MPFR agree on sin(1e300)";
}

std::string check_calls(const Generator& generator, Executor& executor) {
  constexpr int kCases = 300;
  OpSource source(generator, generator.bindings, 1);
  Tally tally;
  for (std::optional<SampledCase> sampled; tally.calls < kCases && (sampled = source.draw());)
    tally.count(executor.execute_one(sampled->test), false);
  if (tally.judged == 0)
    throw EnvironmentError(
        fmt::format("none of {} calls could be judged; try another version of the library", tally.calls));
  return fmt::format("{} calls, {} valid, {} judged", tally.calls, share_text(tally.valid, tally.calls),
                     tally.judged);
}

// A campaign goes on without a probe, so one that cannot run is no failure.
void check_probes(const std::string& subject, const Generator& generator, const TargetPool& pool) {
  const Signals signals = {Signal::kBlocks, Signal::kCounters, Signal::kPython};
  const std::unique_ptr<Executor> executor = pool.make_executor(library_policy(), {signals});
  OpSource source(generator, generator.bindings, 1);
  Coverage coverage;
  for (int i = 0; i < 20; ++i) {
    const std::optional<SampledCase> sampled = source.draw();
    if (sampled) coverage.add(&sampled->test.op(), executor->execute_one(sampled->test).features);
  }
  const std::int64_t blocks = coverage.counts()[static_cast<std::size_t>(Domain::kBlock)];
  show_line(blocks > 0 ? "ok" : "note",
            fmt::format("{}: the probe saw {} native blocks", subject, count_text(blocks)));
  for (const std::string& note : pool.probe_notes()) show_line("note", note);
}

std::string check_recovery(Target& target) {
  const Observation crash = target.run_script("import os\nos.abort()\n", 0);
  const auto* crashed = std::get_if<Crashed>(&crash);
  if (crashed == nullptr || !std::holds_alternative<Returned>(target.run_script("", 0))) {
    throw EnvironmentError(
        "a worker's death was not seen, or no new worker came; allow fork and signals in this sandbox");
  }
  return fmt::format("a worker ended by {} was replaced", crashed->cause);
}

bool check_target(const Library& library, const Host& host) {
  const std::string subject = one_line(library.request.specs.front().text);
  std::optional<TargetPool> pool;
  if (!attempt(subject,
               [&] { return target_text(pool.emplace(start_targets(library, host)).targets().front()); }))
    return false;
  const Generator generator{.catalog = *library.catalog, .bindings = ApiSelection{library}.bindings()};
  const std::unique_ptr<Executor> executor = pool->make_executor(library_policy());
  const bool is_well = attempt(subject, [&] { return check_calls(generator, *executor); }) &&
                       attempt(subject, [&] { return check_recovery(executor->target(0)); });
  if (is_well) check_probes(subject, generator, *pool);
  return is_well;
}

TargetSpec on_gpu(const TargetSpec& spec) {
  return parse_target_spec(
      fmt::format("{}:cuda{}{}", spec.library, spec.environment.empty() ? "" : "@", spec.environment));
}

bool run_gpu_checklist(const Library& library, const DoctorOptions& options, int number) {
  constexpr std::array<std::string_view, 3> kWords = {"ok", "note", "FAILED"};
  const ScratchFolder scratch;
  const auto folder = options.out ? *options.out / fmt::format("gpu-{}", number) : scratch.path();
  bool is_well = true;
  check_gpu(library, folder, [&](const CheckResult& result) {
    show_line(
        kWords[static_cast<std::size_t>(result.status)],
        fmt::format("{}: {}: {}", one_line(library.request.specs.front().text), result.name, result.text));
    is_well = is_well && result.status != CheckResult::Status::kFailed;
  });
  return is_well;
}

int run_doctor(Invocation& invocation) {
  const DoctorOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const OutputFolder must_be_empty(options.out, {});
  const std::vector<TargetSpec> specs = targets_or_default(options.targets, "", host);
  const auto load = [&](const TargetSpec& spec) { return load_library({spec}, "", options.library, host); };
  for (const std::vector<TargetSpec>& targets : targets_by_library(specs)) {
    const Library library = load(targets.front());
    fmt::print("ok      descriptions: {} ops, with {} bindings for {}\n", library.catalog->ops().size(),
               library.catalog->bindings().size(), library.dialect().library);
  }
  bool is_well = attempt("reference", check_reference);
  int gpus_checked = 0;
  for (const TargetSpec& spec : specs) {
    const bool is_on_gpu = spec.device.starts_with("cuda");
    if (!options.wants_gpu || !is_on_gpu) is_well = check_target(load(spec), host) && is_well;
    if (!options.wants_gpu) continue;
    const Library gpu = load(is_on_gpu ? spec : on_gpu(spec));
    is_well = check_target(gpu, host) && run_gpu_checklist(gpu, options, ++gpus_checked) && is_well;
  }
  return is_well ? kExitClean : kExitIncomplete;
}

}  // namespace

Subcommand doctor_command() {
  return subcommand<DoctorOptions>("doctor", run_doctor,
                                   "Does everything work on this host, and if not, why?");
}

}  // namespace ulpfuzz
