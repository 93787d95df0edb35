#include "engine/replay/script_findings.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/results/merge.h"
#include "engine/triage/make_finding.h"

namespace ulpfuzz {
namespace {

std::string script_as_reproducer(const Finding& finding, const UserScript& script, std::string_view command) {
  return fmt::format("# {}\n# `ulpfuzz {}` fails this script while the bug is present.\n# It {}\n{}",
                     finding.id, command, one_line(finding.summary(), 400), script.text());
}

}  // namespace

Finding formula_finding(const Failure& failure, const Policy& policy, const RecordedCall& call) {
  Finding finding = describe_failure(failure, policy);
  const Signature& steps = finding.signature;
  // The steps of the formula are not the script's, so the cause is named after the call that they stand for.
  finding.signature = {{.op = call.inside.substr(call.inside.find('.') + 1),
                        .oracle = steps.oracle,
                        .symptom = steps.symptom,
                        .is_suspect = steps.is_suspect}};
  finding.id = id_of(finding.signature);
  finding.apis = {call.inside};
  finding.call = call.inside;
  finding.trigger = {"in " + call.about};
  finding.arguments.clear();
  finding.sources = {call.sources.begin(), call.sources.end()};
  return finding;
}

Finding place_finding(const ModelPlace& place, OracleName oracle, Symptom symptom) {
  std::string op = place.api.substr(place.api.rfind('.') + 1);
  // The name becomes part of a file's name.
  std::erase_if(op, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  Finding finding{.rank = Rank::kWrong,
                  .signature = {{.op = op.empty() ? "call" : op,
                                 .oracle = oracle,
                                 .symptom = symptom,
                                 .variation = "in a model"}},
                  .oracle = oracle,
                  .symptom = symptom,
                  .apis = {place.api},
                  .dtypes = {DType::kFloat32},
                  .sources = {place.source},
                  .call = place.api};
  finding.id = id_of(finding.signature);
  finding.add_module(place.module);
  if (place.is_backward) finding.trigger = {"in its backward pass"};
  return finding;
}

std::string add_script_finding(Results& results, Finding finding, const UserScript& script,
                               std::string_view command) {
  finding.reproducer = script_as_reproducer(finding, script, command);
  rank_regression(finding, results.targets);
  const auto same = std::ranges::find(results.findings, finding.id, &Finding::id);
  if (same == results.findings.end()) return results.findings.emplace_back(std::move(finding)).id;
  fold_into(*same, std::move(finding));
  return same->id;
}

std::string call_without_values(const Program& program, std::string_view dtype_prefix) {
  std::vector<std::string> parts;
  for (const Step& step : program.steps) parts.push_back(step_text(program, step, dtype_prefix));
  for (const Operand& each : program.operands)
    parts.push_back(fmt::format("{}: {}[{}]", each.name, name_of(each.tensor->dtype),
                                fmt::join(each.tensor->shape, ",")));
  return fmt::format("{}", fmt::join(parts, "; "));
}

void withhold_values(Results& results, const UserScript& script) {
  std::vector<CallVerdict>& calls = results.script->calls;
  for (Finding& finding : results.findings) {
    const auto first = std::ranges::find(calls, finding.id, &CallVerdict::finding);
    finding.call = first == calls.end() ? "" : first->call;
    finding.saved = nullptr;
    finding.reproducer = script_as_reproducer(finding, script, "judge");
  }
  for (CallVerdict& call : calls) {
    if (call.finding.empty()) call.element.reset();
  }
}

void add_modules(Results& results) {
  for (const CallVerdict& call : results.script->calls) {
    const auto finding = std::ranges::find(results.findings, call.finding, &Finding::id);
    if (finding != results.findings.end()) finding->add_module(call.module);
  }
}

}  // namespace ulpfuzz
