#include "engine/replay/contrast_of_runs.h"

namespace ulpfuzz {
namespace {

bool is_failure(const CallVerdict& call) {
  return call.is(CallOutcome::kWrong) || call.is(CallOutcome::kCrash);
}

}  // namespace

void contrast_runs(Results& results) {
  results.targets.front().side = Side::kOld;
  results.targets.back().side = Side::kNew;
  const std::string& old_side = results.targets.front().name;
  const std::string& new_side = results.targets.back().name;
  std::vector<CallVerdict>& calls = results.script->calls;
  // The places that fail on each side.
  std::map<std::string, std::set<std::string>> failing;
  for (const CallVerdict& call : calls) {
    if (is_failure(call)) failing[call.target].insert(call.module);
  }
  std::erase_if(calls, [&](const CallVerdict& each) {
    return each.target == old_side ? !is_failure(each) || failing[new_side].contains(each.module)
                                   : !is_failure(each) && failing[old_side].contains(each.module);
  });
  Differences& differences = results.differences.emplace();
  for (CallVerdict& call : calls) {
    Contrast contrast = call.is_judged ? Contrast::kWithinBounds : Contrast::kNotJudged;
    if (call.target == old_side) {
      contrast = Contrast::kFixed;
    } else if (is_failure(call)) {
      contrast = failing[old_side].contains(call.module) ? Contrast::kWrongOnBoth : Contrast::kRegressed;
    }
    call.verdict = contrast;
    ++differences.of_script[static_cast<std::size_t>(contrast)];
    const auto finding = std::ranges::find(results.findings, call.finding, &Finding::id);
    if (finding == results.findings.end()) continue;
    // A bug that both sides have at one place must not hide a place where only the new side has it.
    if (contrast == Contrast::kRegressed) {
      finding->failing = {new_side};
      finding->passing = {old_side};
      rank_regression(*finding, results.targets);
    }
    if (contrast == Contrast::kFixed && finding->failing == std::vector{old_side})
      finding->passing = {new_side};
  }
}

}  // namespace ulpfuzz
