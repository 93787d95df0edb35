#include "engine/report/judge_text.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/report/outcome_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

// Past this many, the calls that are right are only counted.
constexpr std::size_t kMostShownCalls = 30;
// A result with this condition number loses more than two digits to one rounding of its inputs.
constexpr Extended kIllConditioned = 100;

std::string figures_text(const ElementFigures& element) {
  std::string text =
      fmt::format("    true value  {}{}\n    result      {}\n", element.expected,
                  element.index.empty() ? "" : "  at " + tuple_text(element.index), element.observed);
  if (element.error > 0 && std::isfinite(element.error)) {
    text += fmt::format("    error       {:.3g}{}{}\n", static_cast<double>(element.error),
                        element.ulps ? fmt::format(", {:.3g} ULP", static_cast<double>(*element.ulps)) : "",
                        element.bound > 0 ? fmt::format(", {:.2g} times the bound",
                                                        static_cast<double>(element.error / element.bound))
                                          : ", where none is allowed");
  }
  if (!element.condition) return text;
  const auto condition = static_cast<double>(*element.condition);
  return text + fmt::format("    condition   {:.3g}, {}\n", condition,
                            condition > kIllConditioned
                                ? fmt::format("so rounding the inputs alone can move it by about {:.2g} ULP",
                                              condition)
                                : "well conditioned");
}

std::string call_entry(const CallVerdict& call) {
  return fmt::format("{}{}  {}{}\n    {}", call.module.empty() ? "" : call.module + ", ",
                     fmt::join(call.sources, ", "),
                     call.gradient_by.empty() ? "" : fmt::format("gradient by {} of ", call.gradient_by),
                     one_line(call.call, 300), verdict_text(call));
}

// A script that has no modules is short enough for its calls to be listed.
std::string first_place_text(const Results& results, const Finding& finding) {
  const auto first = std::ranges::find(results.script->calls, finding.id, &CallVerdict::finding);
  if (finding.modules.empty() || first == results.script->calls.end()) return "";
  const std::size_t others = finding.modules.size() - 1;
  return fmt::format(
      "\nFirst bad place: {}{}, at {}{}.", finding.modules.front(),
      first->gradient_by.empty() ? "" : ", backward", fmt::join(first->sources, ", "),
      others == 0 ? "" : fmt::format("; {} more module{} it", others, others == 1 ? " has" : "s have"));
}

std::string headline(const Results& results, const Gate& gate) {
  const RunOutcome outcome = outcome_of(results, gate);
  if (outcome == RunOutcome::kIncomplete) return incomplete_text(results, gate);
  std::vector<const Finding*> bugs = by_urgency(results.findings);
  std::erase_if(bugs, [&](const Finding* each) {
    return outcome == RunOutcome::kFail ? !fails_run(*each, results, gate.failing)
                                        : each->rank == Rank::kSuspect;
  });
  if (!bugs.empty()) {
    // Among bugs of one rank, a model's owner needs first the one that has a place in the model.
    const auto placed = std::ranges::find_if(bugs, [&](const Finding* each) {
      return each->rank == bugs.front()->rank && !each->modules.empty();
    });
    const Finding& worst = placed == bugs.end() ? *bugs.front() : **placed;
    return fmt::format("A bug{}{}: {} {}.{}",
                       outcome == RunOutcome::kFail ? "" : " that does not fail this run",
                       bugs.size() > 1 ? fmt::format(", and {} more", bugs.size() - 1) : "",
                       worst.apis.empty() ? "the script" : *worst.apis.begin(), worst.behaviour,
                       first_place_text(results, worst));
  }
  std::map<std::string, std::int64_t> counts;
  for (const CallVerdict& call : results.script->calls) ++counts[std::string(call.verdict_name())];
  if (counts["suspect"] > 0) return "No proven bug: a result is less accurate than it could be.";
  if (counts["raises"] > 0) return "No wrong result: the library refuses a call with an ordinary exception.";
  return fmt::format("{} every judged result is {}.",
                     results.unjudged.empty() ? "Not a bug:" : "No bug found, beside the allowed gaps:",
                     counts["rounding"] > 0 ? "within its rounding error" : "exact");
}

}  // namespace

std::string verdict_text(const CallVerdict& call) {
  if (call.is(CallOutcome::kExact)) return "exact\n";
  return fmt::format("{}: {}\n{}", call.verdict_name(), call.reason,
                     call.element ? figures_text(*call.element) : "");
}

std::string judge_text(const Results& results, const Gate& gate, const std::string& folder) {
  const std::vector<CallVerdict>& calls = results.script->calls;
  std::string text = fmt::format("Verdict: {}\n\n", headline(results, gate));
  std::string target;
  std::set<std::string> shown;
  std::int64_t left_out = 0;
  for (const CallVerdict& call : calls) {
    // A whole model has a few suspects that the library's own choices explain, and they would bury a bug.
    const bool is_notable =
        call.is(CallOutcome::kRaises) || (!call.finding.empty() && !call.is(CallOutcome::kSuspect) &&
                                          shown.insert(call.target + call.finding).second);
    if (calls.size() > kMostShownCalls && !is_notable) {
      ++left_out;
      continue;
    }
    if (results.targets.size() > 1 && std::exchange(target, call.target) != call.target)
      text += fmt::format("On {}:\n", one_line(target));
    text += call_entry(call);
  }
  if (left_out > 0)
    text += fmt::format("{} calls are right or only suspect, repeat a finding or are counted below; {}.\n",
                        count_text(left_out),
                        folder.empty() ? "--out saves them all" : "the report has them all");
  text += '\n' + findings_text(results) + versions_text(results) + notes_text(*results.script) +
          known_text(results) + targets_text(results);
  return text + (folder.empty() ? "" : folder_text(folder));
}

}  // namespace ulpfuzz
