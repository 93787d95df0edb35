#include "engine/replay/script_explainer.h"

#include <fmt/format.h>

#include "core/base/file.h"
#include "engine/replay/explanation.h"
#include "engine/replay/script_findings.h"
#include "engine/replay/script_gaps.h"
#include "engine/trace/value_log.h"

namespace ulpfuzz {
namespace {

// An unobserved result may be this many times as far from the observed one as that is from the wider run.
constexpr double kTimesObservedError = 64;

void add_nonfinite_finding(Results& results, const NonFiniteValue& value, const UserScript& script) {
  Finding finding = place_finding(value.at.place,
                                  value.at.place.is_backward ? OracleName::kGradient : OracleName::kReference,
                                  value.kind == "NaN" ? Symptom::kNan : Symptom::kInfinity);
  finding.behaviour = fmt::format("makes the first {}: {} {}", value.kind, value.at.step, value.cause);
  finding.dtype = dtype_named(value.at.dtype).value_or(DType::kFloat32);
  finding.dtypes = {finding.dtype};
  finding.failing = {results.targets.front().name};
  add_script_finding(results, std::move(finding), script, "explain");
}

// Says where the script computes something else when it is not observed.
void compare_unobserved(Results& results, const ValueLog& observed, const ValueLog& plain) {
  // Once the runs have drawn other random numbers, their values can only be checked to be finite.
  bool has_drawn = false;
  for (const std::string& key : plain.keys) {
    const LoggedValue& real = plain.values.at(key);
    const LoggedValue* seen = observed.find(key);
    // Later values follow from a NaN that both runs have.
    if (!real.is_finite && seen != nullptr && !seen->is_finite) return;
    if (!real.is_finite) {
      const ModelPlace place{real.module, real.source, real.api, real.role == LoggedValue::Role::kGradient};
      results.script->explanation->first_nonfinite = {
          .at = {.place = place, .step = "the call"},
          .kind = "value that is not finite",
          .cause = "makes it only when unobserved: the fault vanishes when its steps run one by one"};
      return;
    }
    if (has_drawn) continue;
    const double difference = seen == nullptr ? 0 : relative_difference(real, *seen);
    if (seen != nullptr && difference <= kTimesObservedError * std::max(seen->error, seen->unit_roundoff))
      continue;
    has_drawn = seen != nullptr && seen->is_free && seen->is_finite;
    if (has_drawn) {
      results.script->notes.emplace_back(
          "a compiled or fused call draws its own random numbers, so its unobserved "
          "results were only checked to be finite");
      continue;
    }
    const std::string change =
        seen == nullptr ? fmt::format("its shape at {}, or whether it runs", real.source)
                        : fmt::format("its result at {} by {:.2g} of its norm", real.source, difference);
    return results.add_gap(
        {real.api, fmt::format("observing changes {}, so a fault there vanishes when its steps "
                               "run one by one; `ulpfuzz judge` decides the call",
                               change)});
  }
}

}  // namespace

Unjudged unobserved_run_gap() {
  return {"unobserved-run",
          "compiled or fused calls were explained by their steps, and never ran as they are"};
}

Results explain_script(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                       std::optional<double> seconds, bool may_rerun) {
  const ScratchFolder scratch;
  const auto run_under = [&](const char* observer, const char* name) {
    return record_script(script, target, catalog,
                         {.file = scratch.path() / "recording.jsonl",
                          .judges = true,
                          .seconds = seconds,
                          .value_log = scratch.path() / name,
                          .observer = observer,
                          .steps = observer == std::string_view("explainer") ? scratch.path() / "steps" : ""},
                         data_folder() / "worker");
  };
  const ScriptRun run = run_under("explainer", "observed");
  const std::vector<ExplainedStep> steps = read_explained_steps(scratch.path() / "steps");
  Results results{0, {target}};
  results.targets.front().version = run.recording.version;
  results.totals.calls = results.totals.valid = results.totals.judged = std::ssize(steps);
  results.script = {.passed_over = run.recording.passed_over, .explanation = explain_steps(steps)};
  for (const PassedOver& each : run.recording.passed_over)
    results.add_gap({each.api, "it has " + each.reason, each.count});
  if (const std::optional<Unjudged> gap = ending_gap(run.recording)) results.add_gap(*gap);
  if (steps.empty())
    results.add_gap({kAllResults, "nothing was explained, because the script computed no float"});
  const ValueLog observed = read_value_log(scratch.path() / "observed");
  const bool has_replaced_calls = std::ranges::any_of(
      observed.values, [](const auto& each) { return each.second.role == LoggedValue::Role::kResult; });
  if (has_replaced_calls && may_rerun) {
    fmt::print(stderr, "Running it again unobserved\n");
    const std::optional<Unjudged> gap = ending_gap(run_under("onlooker", "unobserved").recording);
    if (gap && !ending_gap(run.recording)) results.add_gap({gap->what, "unobserved, " + gap->reason});
    compare_unobserved(results, observed, read_value_log(scratch.path() / "unobserved"));
  } else if (has_replaced_calls) {
    results.add_gap(unobserved_run_gap());
  }
  if (const auto& first = results.script->explanation->first_nonfinite)
    add_nonfinite_finding(results, *first, script);
  return results;
}

}  // namespace ulpfuzz
