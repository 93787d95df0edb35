#include "engine/programs/runner.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backends/comparison_json.h"
#include "core/program/text.h"

namespace ulpfuzz::programs {
namespace {

// An early stage of a compiler takes about this share of the whole one's time.
constexpr Cost kEarlyStageDivisor = 5;
// Running a step, and replaying it in float64, costs about this much however quickly it compiles.
constexpr Cost kLeastStepCost = 4000;
// backends/worker/programs.py sets the worker's mark to this while a compiled call runs.
constexpr std::int64_t kInCompiledCall = 1;

WorkerRole role_for(int job, const Signals& signals) {
  WorkerRole role{.ordinal = job, .questions = Questions::kPrograms};
  if (signals.contains(Signal::kPython)) role.signals.insert(Signal::kPython);
  return role;
}

// Empty unless the run returned.
std::optional<nlohmann::json> json_of(const WorkerTarget::Answer& answer) {
  const auto* returned = std::get_if<Returned>(&answer.run.observation);
  if (returned == nullptr || !returned->unreadable.empty() || answer.text.empty()) return std::nullopt;
  return nlohmann::json::parse(answer.text);
}

CompiledVerdict crash_verdict(const Crashed& crash) {
  return {.agreement = Agreement::kFails,
          .symptom = Symptom::kKilled,
          .text = "runs uncompiled, and compiled it kills the process with " + crash.cause,
          .site = crash.cause};
}

}  // namespace

TargetRunner::TargetRunner(const Harness& harness, std::size_t target, int job, const Signals& signals)
    : worker_(harness.pool.make_target(target, role_for(job, signals))),
      fresh_(harness.pool.make_target(target, role_for(job, {}))),
      rules_(load_rules(worker_->info())),
      writer_(rules_, harness.generator.dialect(), worker_->info()) {}

std::optional<Forms> TargetRunner::forms_of(const Listing& listing, const Call& call) {
  cost_ += kDrawCost + std::max(info().setup.compilation.per_program, kLeastStepCost) / 4;
  const std::optional<nlohmann::json> answer = json_of(worker_->ask("forms", writer_.flat(listing, call)));
  if (!answer) return std::nullopt;
  Forms forms;
  for (const auto& [name, form] : answer->items()) {
    if (form.is_null()) continue;
    const std::optional<DType> dtype = dtype_named(form.at("dtype").get<std::string>());
    if (!dtype) return std::nullopt;
    forms[variables_in(name).at(0)] = {*dtype, form.at("shape"), form.at("storage"), form.at("is_finite"),
                                       form.value("overlaps_itself", false)};
  }
  return forms;
}

std::map<Variable, Tensor> TargetRunner::arguments_of(const Listing& listing, const Call& call) {
  Listing outside = listing;
  std::erase_if(outside.lines, [](const Line& each) { return each.is_inside; });
  WorkerTarget::Answer answer = worker_->ask("values", writer_.flat(outside, call));
  const nlohmann::json numbers = json_of(answer).value_or(nlohmann::json::object());
  std::map<Variable, Tensor> arguments;
  for (const Variable each : listing.parameters()) {
    if (const std::string name = name_of_variable(each); numbers.contains(name))
      arguments[each] = std::get<Returned>(answer.run.observation).outputs.at(numbers[name]);
  }
  return arguments;
}

Trial TargetRunner::run(const Listing& listing, const Stage& stage) {
  const Compilation& compilation = info().setup.compilation;
  const Cost whole = compilation.per_batch_member +
                     std::max(compilation.per_program, kLeastStepCost) * std::ssize(listing.steps());
  cost_ += whole / (&stage == &rules_.stages.back() ? 1 : kEarlyStageDivisor);
  WorkerTarget::Answer answer = worker_->ask("comparisons", writer_.module(listing, stage));
  Trial trial{.features = std::move(answer.run.features)};
  const auto* crash = std::get_if<Crashed>(&answer.run.observation);
  if (crash != nullptr && answer.mark == kInCompiledCall && crash->cause != "SIGKILL" &&
      crash->cause != kOutOfMemory) {
    trial.failure = trial.verdicts.emplace_back(crash_verdict(*crash));
    trial.failing_call = listing.calls.size() - 1;
  }
  const nlohmann::json comparisons = json_of(answer).value_or(nlohmann::json::array());
  const auto tensor_at = [&](std::size_t number) {
    return std::get<Returned>(answer.run.observation).outputs.at(number);
  };
  for (std::size_t i = 0; i < comparisons.size() && !trial.failing_call; ++i) {
    if (comparisons[i].is_null()) continue;
    if (!trial.verdicts.emplace_back(judge(comparison_in(comparisons[i], tensor_at))).fails()) continue;
    trial.failure = trial.verdicts.back();
    trial.failing_call = i;
  }
  return trial;
}

void TargetRunner::learn_patterns() {
  const Location where{std::make_shared<const std::string>("the patterns of " + one_line(info().name))};
  for (const nlohmann::json& line : json_of(worker_->ask("patterns", "")).value_or(nlohmann::json::array()))
    rules_.add("pattern", line.get<std::string>(), where);
}

bool TargetRunner::fails(const std::string& script) {
  const Observation ending = fresh_->run_script(script, 0);
  fresh_->refresh();
  return !std::holds_alternative<Returned>(ending) && !std::holds_alternative<TimedOut>(ending);
}

}  // namespace ulpfuzz::programs
