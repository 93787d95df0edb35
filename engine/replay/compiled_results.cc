#include "engine/replay/compiled_results.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "engine/replay/script_findings.h"
#include "engine/triage/compiled_finding.h"

namespace ulpfuzz {
namespace {

constexpr std::string_view kSharedFormulas =
    "a compiled call is held to its own Python, so a wrong formula that both share is seen only in a "
    "described step";

constexpr std::string_view kBlunt =
    "rounding leaves under one digit of some results of a compiled call, uncompiled too, so only a gross "
    "fault "
    "would show in them; float32 tests the compiler more sharply";

bool is_compiled(const CompiledCall& call) { return !call.function.empty(); }

std::string compiled_text(const CompiledCall& call) {
  return is_compiled(call) ? fmt::format("{}({})", call.api, call.function) : call.api;
}

CallOutcome outcome_for(const CompiledVerdict& verdict) {
  using enum CallOutcome;
  if (verdict.fails() && !verdict.site.empty()) return kCrash;
  return std::array{
      kExact, kRounding, kSuspect, kRaises, kUndecided, kWrong}[static_cast<std::size_t>(verdict.agreement)];
}

CallVerdict line_for(const CompiledCall& call, const std::string& target) {
  CallVerdict line = compiled_line(call.verdict, call.reference);
  line.target = target;
  line.api = call.api;
  line.call = compiled_text(call);
  line.gradient_by = call.is_backward ? "its inputs" : "";
  line.sources = {call.source};
  line.module = call.module;
  if (call.verdict.agreement == Agreement::kUndecided) line.gap = call.api;
  return line;
}

void add_line(ScriptResults& script, CallVerdict line) {
  const auto same = std::ranges::find_if(script.calls, [&](const CallVerdict& each) {
    return each.call == line.call && each.sources == line.sources && each.gradient_by == line.gradient_by &&
           each.verdict == line.verdict && each.finding == line.finding && each.module == line.module;
  });
  if (same == script.calls.end()) return script.calls.push_back(std::move(line));
  ++same->count;
}

// Returns the id of the finding, which may be an earlier one.
std::string add_finding(Results& results, const CompiledCall& call, const UserScript& script,
                        std::vector<std::string> failing, std::vector<std::string> passing) {
  Finding finding = compiled_finding(
      call.verdict, {is_compiled(call) ? call.function : call.api.substr(call.api.rfind('.') + 1)}, "");
  finding.apis = {call.api};
  finding.failing = std::move(failing);
  finding.passing = std::move(passing);
  finding.sources = {call.source};
  finding.call = compiled_text(call);
  finding.add_module(call.module);
  if (call.is_backward) finding.trigger = {"in its backward pass"};
  if (!call.narrowing.empty()) finding.trigger.push_back(call.narrowing);
  return add_script_finding(results, std::move(finding), script);
}

void count_call(Results& results, const CompiledCall& call, std::size_t target) {
  results.count_compiled(call.api, call.verdict, target);
  std::vector<std::string>& notes = results.script->notes;
  if (is_compiled(call) && std::ranges::count(notes, kSharedFormulas) == 0)
    notes.emplace_back(kSharedFormulas);
  if (is_compiled(call) && call.verdict.is_blunt && std::ranges::count(notes, kBlunt) == 0)
    notes.emplace_back(kBlunt);
}

// Returns the worst verdict among the calls from the same line and of the same pass, or null.
const CompiledVerdict* worst_like(const CompiledCall& call, const std::vector<CompiledCall>& others) {
  const CompiledVerdict* worst = nullptr;
  for (const CompiledCall& each : others) {
    const bool is_same =
        each.source == call.source && each.module == call.module && each.is_backward == call.is_backward;
    if (is_same && (worst == nullptr || each.verdict.agreement > worst->agreement)) worst = &each.verdict;
  }
  return worst;
}

}  // namespace

CallVerdict compiled_line(const CompiledVerdict& verdict, const std::string& reference) {
  CallVerdict line{
      .verdict = outcome_for(verdict), .reason = verdict.text, .is_judged = verdict.is_decided()};
  if (verdict.agreement == Agreement::kIdentical) line.reason = "it is identical to " + reference;
  if (verdict.agreement == Agreement::kWithinRounding)
    line.reason = verdict.rung == Rung::kShadow
                      ? fmt::format("it is within rounding of {} in float64", reference)
                      : fmt::format("it agrees with {} in half its digits", reference);
  if (verdict.element) line.element = figures_of(*verdict.element, verdict.rung);
  return line;
}

void add_compiled_calls(Results& results, const std::vector<CompiledCall>& calls, const UserScript& script) {
  const std::string target = results.targets.front().name;
  for (const CompiledCall& call : calls) {
    count_call(results, call, 0);
    CallVerdict line = line_for(call, target);
    if (call.verdict.fails() || call.verdict.agreement == Agreement::kSuspect)
      line.finding = add_finding(results, call, script, {target}, {});
    add_line(*results.script, std::move(line));
  }
}

void add_compiled_sides(Results& results, const CompiledSides& sides, const UserScript& script) {
  const std::string old_side = results.targets.front().name;
  const std::string new_side = results.targets.back().name;
  const std::vector<CompiledCall> none;
  const std::vector<CompiledCall>& before = sides.before ? *sides.before : none;
  const std::vector<CompiledCall>& after = sides.after ? *sides.after : none;
  for (const CompiledCall& call : before) count_call(results, call, 0);
  for (const CompiledCall& call : after) {
    count_call(results, call, results.targets.size() - 1);
    const CompiledVerdict* earlier = worst_like(call, before);
    const bool was_wrong = earlier != nullptr && earlier->fails();
    CallVerdict line = line_for(call, new_side);
    Contrast contrast = call.verdict.is_decided() ? Contrast::kWithinBounds : Contrast::kNotJudged;
    if (call.verdict.fails()) {
      contrast = was_wrong ? Contrast::kWrongOnBoth : Contrast::kRegressed;
      line.finding = was_wrong ? add_finding(results, call, script, {old_side, new_side}, {})
                               : add_finding(results, call, script, {new_side}, {old_side});
    } else if (was_wrong && worst_like(call, after)->agreement <= Agreement::kSuspect) {
      contrast = Contrast::kFixed;
      CompiledCall mended = call;
      mended.verdict = *earlier;
      line.finding = add_finding(results, mended, script, {old_side}, {new_side});
    }
    if (!line.gap.empty()) results.add_gap({line.gap, line.reason});
    line.verdict = contrast;
    ++results.differences->of_script[static_cast<std::size_t>(contrast)];
    add_line(*results.script, std::move(line));
  }
}

}  // namespace ulpfuzz
