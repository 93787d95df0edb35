#include <fmt/format.h>

#include <cmath>

#include "engine/app/commands.h"
#include "engine/app/gpu_checks.h"
#include "engine/app/libraries.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/report/output_folder.h"
#include "engine/report/terminal.h"
#include "engine/search/scheduler.h"

namespace ulpfuzz {
namespace {

// A line must reach a pipe or a log before a later check hangs.
void show_line(std::string_view outcome, std::string_view text) {
  fmt::print("{:8}{}\n", outcome, text);
  std::fflush(stdout);
}

// Runs one check, which returns what it saw or throws Unable.
template <class Check>
bool examine(std::string_view subject, Check check) {
  try {
    show_line("ok", fmt::format("{}: {}", subject, check()));
    return true;
  } catch (const Unable& reason) {
    show_line("FAILED", fmt::format("{}: {}", subject, reason.what()));
    return false;
  }
}

// The sine of a huge argument needs an exact reduction, which emulated or mis-linked arithmetic gets wrong.
std::string check_reference() {
  Graph graph;
  const NodeId sine = graph.apply(Primitive::kSin, {{1e300}});
  graph.set_precision(0, DType::kFloat64);
  const auto value_at = [&](Depth depth) {
    Budget budget;
    const auto arrays = evaluate({graph, {}, nullptr, Profile{}, budget}, {sine}, depth);
    return arrays ? arrays->front().at({}).re : kNan;
  };
  if (!(std::fabs(value_at(Depth::kWide) - value_at(Depth::kPrecise)) < 1e-18L)) {
    throw Unable(
        "long double and MPFR disagree on sin(1e300); run on real hardware, not under an emulator or "
        "Valgrind");
  }
  return "long double and MPFR agree on sin(1e300)";
}

std::string check_calls(const Workbench& workbench, Examiner& examiner) {
  constexpr int kTrials = 300;
  Scheduler scheduler(workbench.generator(), workbench.bindings(), 1);
  Tally tally;
  for (std::optional<Scheduler::Ticket> ticket; tally.calls < kTrials && (ticket = scheduler.next());)
    tally.count(examiner.examine_one(ticket->trial), false);
  if (tally.judged == 0)
    throw Unable(
        fmt::format("none of {} calls could be judged; try another version of the library", tally.calls));
  return fmt::format("{} calls, {} valid, {} judged", tally.calls, share_text(tally.valid, tally.calls),
                     tally.judged);
}

// A campaign goes on without a probe, so one that cannot run is no failure.
void check_probes(const std::string& subject, const Workbench& workbench) {
  const Signals signals = {Signal::kBlocks, Signal::kCounters, Signal::kPython};
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner({signals});
  Scheduler scheduler(workbench.generator(), workbench.bindings(), 1);
  Coverage coverage;
  for (int i = 0; i < 20; ++i) {
    const std::optional<Scheduler::Ticket> ticket = scheduler.next();
    if (ticket) coverage.add(ticket->trial.op(), examiner->examine_one(ticket->trial).features);
  }
  const std::int64_t blocks = coverage.counts()[static_cast<std::size_t>(Domain::kBlock)];
  show_line(blocks > 0 ? "ok" : "note",
            fmt::format("{}: the probe saw {} native blocks", subject, count_text(blocks)));
  for (const std::string& note : workbench.probe_notes()) show_line("note", note);
}

std::string check_recovery(Target& target) {
  const Observation death = target.run_script("import os\nos.abort()\n", 0);
  const auto* crashed = std::get_if<Crashed>(&death);
  if (crashed == nullptr || !std::holds_alternative<Returned>(target.run_script("", 0))) {
    throw Unable(
        "a worker's death was not seen, or no new worker came; allow fork and signals in this sandbox");
  }
  return fmt::format("a worker ended by {} was replaced", crashed->cause);
}

bool check_target(Options options, const std::string& spec) {
  options.targets = {spec};
  Workbench workbench(options);
  const auto start = [&] {
    workbench.start_targets();
    return target_text(workbench.targets().front());
  };
  const std::string subject = one_line(spec);
  if (!examine(subject, start)) return false;
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  const bool is_well = examine(subject, [&] { return check_calls(workbench, *examiner); }) &&
                       examine(subject, [&] { return check_recovery(examiner->target(0)); });
  if (is_well) check_probes(subject, workbench);
  return is_well;
}

std::string on_gpu(const TargetSpec& spec) {
  return fmt::format("{}:cuda{}{}", spec.library, spec.environment.empty() ? "" : "@", spec.environment);
}

bool run_gpu_checklist(const Options& options, const std::string& spec, int number) {
  constexpr std::array<std::string_view, 3> kWords = {"ok", "note", "FAILED"};
  bool is_well = true;
  check_gpu(options, spec, number, [&](const CheckResult& result) {
    show_line(kWords[static_cast<std::size_t>(result.outcome)],
              fmt::format("{}: {}: {}", one_line(spec), result.name, result.text));
    is_well = is_well && result.outcome != CheckResult::Outcome::kFailed;
  });
  return is_well;
}

}  // namespace

int doctor_command(const Options& options, bool wants_gpu) {
  const OutputFolder must_be_empty(options.out, {});
  int gpus_checked = 0;
  for (const Options& part : options_by_library(options)) {
    Workbench workbench(part);
    const Catalog& catalog = workbench.catalog();
    fmt::print("ok      descriptions: {} ops, with {} bindings for {}\n", catalog.ops().size(),
               catalog.bindings().size(), catalog.dialect().library);
  }
  bool is_well = examine("reference", check_reference);
  std::vector<TargetSpec> specs = check_targets(options);
  if (specs.empty()) specs.push_back({default_library(options), default_library(options)});
  for (const TargetSpec& spec : specs) {
    const std::string& text = spec.text;
    const bool is_on_gpu = spec.device.starts_with("cuda");
    if (!wants_gpu || !is_on_gpu) is_well = check_target(options, text) && is_well;
    const std::string gpu = is_on_gpu ? text : on_gpu(spec);
    if (wants_gpu)
      is_well = check_target(options, gpu) && run_gpu_checklist(options, gpu, ++gpus_checked) && is_well;
  }
  return is_well ? kExitClean : kExitUnable;
}

}  // namespace ulpfuzz
