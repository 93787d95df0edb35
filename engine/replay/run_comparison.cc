#include "engine/replay/run_comparison.h"

#include <fmt/format.h>

#include "engine/replay/script_findings.h"

namespace ulpfuzz {
namespace {

// Each pair of runs moves every result both ways, so one of them crosses any threshold that is near.
constexpr std::array kNudges = {4, -4, 16, -16};
// A difference is unexplained if it is this many times what the nudges do, or one rounding does.
constexpr double kTimesNudged = 16;
// A smaller difference is within what one library function may err by, whatever follows from it.
constexpr double kLeastUnexplained = 0x1p-14;

constexpr double kGrossDifference = 0.5;

using Role = LoggedValue::Role;

struct Difference {
  std::string key;
  const LoggedValue* before;
  Parting parting;

  [[nodiscard]] bool is_explained() const {
    const double rounding = std::max(parting.by_rounding, before->unit_roundoff);
    return parting.difference <= std::max(kTimesNudged * rounding, kLeastUnexplained);
  }
};

void raise_to(std::optional<double>& largest, double value) {
  largest = std::max(largest.value_or(0), value);
}

}  // namespace

RunComparison compare_runs(const ValueLog& before, const ValueLog& after,
                           const std::function<ValueLog(int)>& nudged) {
  RunComparison runs;
  std::vector<Difference> open;
  bool has_chosen_apart = false;
  for (const std::string& key : after.keys) {
    const LoggedValue* old = before.find(key);
    if (old == nullptr) continue;
    const LoggedValue& value = after.values.at(key);
    const double difference = relative_difference(*old, value);
    ++runs.tensors;
    if (value.role == Role::kOutput) raise_to(runs.outputs, difference);
    if (value.role == Role::kWeight) raise_to(runs.weights, difference);
    if (old->digest == value.digest) continue;
    const Difference each{
        key, old, {{value.module, value.source, value.api, value.role == Role::kGradient}, difference}};
    if (!runs.first) runs.first = each.parting;
    // After another draw, or another index at a tie, the runs compute on other inputs.
    if (!has_chosen_apart && (value.unit_roundoff == 0 || (value.is_free && !each.is_explained()))) {
      has_chosen_apart = true;
      runs.choice = each.parting;
    }
    if (!has_chosen_apart && !each.is_explained()) open.push_back(each);
  }
  for (const int nudge : kNudges) {
    // A flipped branch seldom moves a whole tensor so far, so the wider nudges are not worth their runs.
    if (open.empty() || (std::abs(nudge) > kNudges[0] && open.front().parting.difference > kGrossDifference))
      break;
    const ValueLog moved = nudged(nudge);
    for (Difference& each : open) {
      // A run that rounding sends down another branch has no such tensor.
      const LoggedValue* value = moved.find(each.key);
      const double distance = value == nullptr ? 1 : relative_difference(*each.before, *value);
      each.parting.by_rounding = std::max(each.parting.by_rounding, distance * kNudges[0] / std::abs(nudge));
    }
    std::erase_if(open, [](const Difference& each) { return each.is_explained(); });
  }
  if (!open.empty()) runs.unexplained = open.front().parting;
  return runs;
}

void add_run_comparison(Results& results, const RunComparison& runs, const UserScript& script) {
  results.script->runs = runs;
  const std::string& old_side = results.targets.front().name;
  const auto is_cause = [&](const Finding& each) {
    const Standing standing = each.standing(old_side);
    return !each.sources.empty() && (standing == Standing::kRegression || standing == Standing::kFix);
  };
  if (!runs.unexplained || std::ranges::any_of(results.findings, is_cause)) return;
  const auto& [place, difference, by_rounding] = *runs.unexplained;
  Finding finding = place_finding(place, OracleName::kDifferential, Symptom::kDisagrees);
  finding.behaviour =
      fmt::format("differs between the sides by {:.2g} of its norm, where rounding moves it by {:.2g}",
                  difference, by_rounding);
  finding.failing = {results.targets.back().name};
  finding.passing = {old_side};
  add_script_finding(results, std::move(finding), script, "diff");
}

}  // namespace ulpfuzz
