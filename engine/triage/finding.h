// A finding describes one cause: its smallest call, what is wrong with that call, and on which targets.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/trace.h"
#include "engine/triage/signature.h"

namespace ulpfuzz {

// Ranks go from the most urgent to the least. docs/findings.md defines them.
enum class Rank : std::uint8_t { kCrash, kRegression, kWrong, kEdge, kMisuse, kSuspect };
inline constexpr std::array<std::string_view, 6> kRankNames = {"crash", "regression", "wrong",
                                                               "edge",  "misuse",     "suspect"};
inline std::string_view name_of(Rank rank) { return kRankNames[static_cast<std::size_t>(rank)]; }

// What a finding means in a `diff`, whose targets are an old and a new side.
enum class Standing : std::uint8_t { kRegression, kFix, kShared, kUnsettled };
inline constexpr std::array<std::string_view, 4> kStandingNames = {"regression", "fix", "shared",
                                                                   "unsettled"};

// The values are text, as a report shows them.
struct ElementFigures {
  Index index;
  std::string observed;
  std::string expected;
  Extended error = 0;
  Extended bound = 0;
  std::optional<Extended> ulps;
  std::optional<Extended> condition;
  DType dtype = DType::kFloat32;
};

// The error of the failing element as one input is scaled.
struct ErrorCurve {
  struct Point {
    // The input's value at the position of the failing element.
    double at = 0;
    // Both are in ULPs. The error is infinite if the result is of the wrong class, such as NaN for a number.
    double error = 0;
    double bound = 0;
  };
  std::string input;
  // The value in the finding itself.
  double shown = 0;
  std::vector<Point> points;
};

// The largest errors among some failures: in ULPs as a ceiling counts them, and as a plain difference.
struct ErrorSize {
  Extended ulps = 0;
  Extended absolute = 0;

  void include(const ErrorSize& other) {
    *this = {std::max(ulps, other.ulps), std::max(absolute, other.absolute)};
  }
};

// What the order and the grouping of findings need to know of a finding's case. The defaults say nothing.
struct CaseFacts {
  // The wrong value is the filler around the operands, so the call has read outside them.
  bool returns_filler = false;
  // No value is large or tiny enough to explain an overflow or a cancellation.
  bool has_moderate_values = true;
  // This is false for a call that takes no tensor.
  bool has_inputs = true;
  bool has_empty_input = false;
  // The case's dtype is an integer type, and another argument is a number that this type cannot hold.
  bool has_unheld_number = false;

  bool operator==(const CaseFacts&) const = default;
};

// A finding is plain data, so it can be read back from a report or a database without any descriptions.
struct Finding {
  std::string id;
  Rank rank = Rank::kSuspect;
  Signature signature;
  // These describe the verdict that is shown, which comes from the failing target that errs least.
  OracleName oracle = OracleName::kReference;
  Symptom symptom = Symptom::kValue;
  // Every API and dtype that the bug was seen with.
  std::set<std::string> apis;
  std::set<DType> dtypes;
  // These hold names of targets. A target that cannot run the call is in neither list.
  std::vector<std::string> failing;
  std::vector<std::string> passing;
  // What is wrong, and the conditions that shrinking could not remove.
  std::string behaviour;
  std::vector<std::string> trigger;
  // The precision flags of the target whose verdict is shown, and what the call ran on that target.
  std::vector<std::string> arithmetic;
  Trace trace;
  // The reproducer is Python source. It has been seen to fail, unless the trigger says otherwise.
  std::string reproducer;
  // The largest error, in ULPs, among all failures like this one. It is infinite for a bug with no size.
  Extended worst_ulps = kInfinity;
  // The largest errors in each dtype that was measured. See extent.h.
  std::map<DType, ErrorSize> errors;
  // The class of trigger, in the words of a known-findings file.
  std::set<std::string> conditions;
  // Facts about the call's arguments, as a known-findings file states them: "scale < 0", "is_causal = true".
  std::set<std::string> arguments;
  // The reason given by the known-findings entry that covers this finding.
  std::optional<std::string> known;
  // Says why an entry that is about the finding does not cover it. The trigger ends with this too.
  std::string obstacle;
  // The lines of a script that made the call.
  std::set<std::string> sources;
  // The paths of the model's modules in which the bug was seen, in the order of the run.
  std::vector<std::string> modules;
  // The case that `replay` gets. It is null for a recorded call that no saved case can hold.
  std::shared_ptr<const TestCase> saved;
  // A finding that was read back holds its case as text instead.
  std::string saved_text;

  // What reports show of the test case and the verdict.
  DType dtype = DType::kFloat32;
  std::string call;
  std::optional<ElementFigures> element;
  std::optional<ErrorCurve> curve;

  // Tells apart findings with one signature. See `targets_key`.
  TargetSet targets = 0;
  // The key under which a search counts the failures that are like this one before shrinking.
  std::string sighting;
  // False where shrinking stopped early, so that the trigger may name conditions that the bug does not need.
  bool has_settled_trigger = true;
  // The seconds into the campaign, for a finding of a search.
  std::optional<double> found_at;
  CaseFacts facts;

  // A finding counts as shared unless the other side is right, even if that side cannot run the call.
  [[nodiscard]] Standing standing(const std::string& old_side) const {
    if (passing.empty()) return Standing::kShared;
    // An invalid call may survive by luck.
    if (rank >= Rank::kMisuse) return Standing::kUnsettled;
    return passing.front() == old_side ? Standing::kRegression : Standing::kFix;
  }

  void add_module(const std::string& path) {
    if (!path.empty() && std::ranges::count(modules, path) == 0) modules.push_back(path);
  }

  [[nodiscard]] std::string summary() const {
    std::string text = behaviour;
    for (const std::string& condition : trigger)
      text += (&condition == &trigger.front() ? "; " : ", ") + condition;
    return text;
  }
};

}  // namespace ulpfuzz
