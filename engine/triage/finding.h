// One cause: its smallest call, what is wrong with it, and where.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/trace.h"
#include "engine/generate/trial.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// From the most urgent to the least. docs/findings.md defines them.
enum class Rank : std::uint8_t { kCrash, kRegression, kWrong, kEdge, kMisuse, kSuspect };
inline constexpr std::array<std::string_view, 6> kRankNames = {"crash", "regression", "wrong",
                                                               "edge",  "misuse",     "suspect"};
inline std::string_view name_of(Rank rank) { return kRankNames[static_cast<std::size_t>(rank)]; }

// What it is, where the targets are the old and the new side of a comparison.
enum class Standing : std::uint8_t { kRegression, kFix, kShared, kUnsettled };
inline constexpr std::array<std::string_view, 4> kStandingNames = {"regression", "fix", "shared",
                                                                   "unsettled"};

// Values are text, as a report shows them.
struct ElementFigures {
  Index index;
  std::string observed;
  std::string expected;
  Wide error = 0;
  Wide bound = 0;
  std::optional<Wide> ulps;
  std::optional<Wide> condition;
  DType dtype = DType::kFloat32;
};

// The error of the failing element as one input is scaled.
struct ErrorCurve {
  struct Point {
    // The input's value under that element.
    double at = 0;
    // In ULPs. The error is infinite where the result is wrong in kind, as NaN for a number is.
    double error = 0;
    double bound = 0;
  };
  std::string input;
  // The value in the finding itself.
  double shown = 0;
  std::vector<Point> points;
};

// What triage tells one cause from another by. See cause.h.
struct Cause {
  std::string symptom;
  std::string key;
  std::uint64_t targets = 0;
  Plan plan = Plan::kPlain;
};

// The largest errors among some failures: in ULPs as a ceiling counts them, and as a plain difference.
struct ErrorSize {
  Wide ulps = 0;
  Wide absolute = 0;

  void include(const ErrorSize& other) {
    *this = {std::max(ulps, other.ulps), std::max(absolute, other.absolute)};
  }
};

struct Finding {
  std::string id;
  Rank rank = Rank::kSuspect;
  // Null in a finding that was read back, which needs no descriptions.
  std::shared_ptr<const Trial> trial;
  // On the failing target that errs least. Read back, it has only its oracle, symptom and detail.
  Verdict verdict;
  // Every spelling and dtype that it was seen with.
  std::set<std::string> apis;
  std::set<DType> dtypes;
  // Target names. One that cannot run the call is in neither.
  std::vector<std::string> failing;
  std::vector<std::string> passing;
  // What is wrong, and the conditions that shrinking could not remove.
  std::string fault;
  std::vector<std::string> trigger;
  // Of the target whose verdict is shown: the words of its profile, and what the call ran.
  std::vector<std::string> arithmetic;
  Trace trace;
  // Python source, which has been seen to fail unless the finding is suspect.
  std::string reproducer;
  // The largest error among all the failures like it, in ULPs. Infinite for a fault with no size.
  Wide worst_ulps = kInfinity;
  // The same for each dtype in which errors were measured. See extent.h.
  std::map<DType, ErrorSize> errors;
  // Its class of trigger, in the words of a known-findings file.
  std::set<std::string> conditions;
  // What holds of its call's arguments, in the same words: "scale < 0", "is_causal = true".
  std::set<std::string> arguments;
  // The reason of the known-findings entry that covers it.
  std::optional<std::string> known;
  // The lines of a script that made the call.
  std::set<std::string> sources;
  // What `replay` gets. Null for a recorded call that no saved case can hold.
  std::shared_ptr<const Trial> saved;
  // The same as it was written, in a finding that was read back.
  std::string saved_text;

  // What reports show of the trial and the verdict.
  std::string op;
  DType dtype = DType::kFloat32;
  std::string relation;
  std::string call;
  std::optional<ElementFigures> element;
  std::optional<ErrorCurve> curve;

  // Of one that a search found. The time is into the campaign.
  Cause cause;
  std::optional<double> found_at;

  // Shared unless the other side is right, and so also where that cannot run the call.
  [[nodiscard]] Standing standing(const std::string& old_side) const {
    if (passing.empty()) return Standing::kShared;
    // An invalid call may survive by luck.
    if (rank >= Rank::kMisuse) return Standing::kUnsettled;
    return passing.front() == old_side ? Standing::kRegression : Standing::kFix;
  }

  [[nodiscard]] std::string summary() const {
    std::string text = fault;
    for (const std::string& condition : trigger)
      text += (&condition == &trigger.front() ? "; " : ", ") + condition;
    return text;
  }
};

}  // namespace ulpfuzz
