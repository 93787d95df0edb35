// What an oracle says about one observation.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include <variant>
#include "core/program/box.h"
#include "core/program/program.h"
#include "tolerance/element.h"

namespace ulpfuzz {

enum class OracleName : std::uint8_t { kCrash, kMemory, kReference, kDifferential, kMetamorphic, kGradient };
inline constexpr std::array<std::string_view, 6> kOracleNames = {"crash",        "memory",      "reference",
                                                                 "differential", "metamorphic", "gradient"};

enum class Symptom : std::uint8_t {
  kValue,
  kNan,
  kInfinity,
  kFinite,
  kSmallerPart,
  kUnwritten,
  kCheck,
  kShape,
  kDType,
  kChangedInput,
  kStrayWrite,
  kKilled,
  kHang,
  kAssert,
  kRunsOutOfMemory,
  kRaises,
  kDisagrees,
  kRelation,
  kDistribution,
  // Only a compiled call has these two: memory that is shared wrongly, and a wrong Python value.
  kAliasing,
  kState,
  kZeroSign,
};

// Finding ids hash these names, so they never change.
inline constexpr std::array<std::string_view, 22> kSymptomNames = {
    "value",     "nan",           "infinity",     "finite",   "smaller-part", "unwritten", "check",  "shape",
    "dtype",     "changed-input", "stray-write",  "killed",   "hang",         "assert",    "memory", "raises",
    "disagrees", "relation",      "distribution", "aliasing", "state",        "zero-sign"};

inline std::string_view name_of(OracleName oracle) { return kOracleNames[static_cast<std::size_t>(oracle)]; }
inline std::string_view name_of(Symptom symptom) { return kSymptomNames[static_cast<std::size_t>(symptom)]; }

// The reference has a value for one element of an output, and the observed value misses it.
inline bool is_wrong_element(Symptom symptom) {
  using enum Symptom;
  return symptom == kValue || symptom == kNan || symptom == kInfinity || symptom == kFinite;
}
// A verdict with this symptom names an element, with its observed and expected values.
inline bool is_about_element(Symptom symptom) {
  using enum Symptom;
  return is_wrong_element(symptom) || symptom == kSmallerPart || symptom == kUnwritten || symptom == kCheck ||
         symptom == kDisagrees || symptom == kRelation || symptom == kZeroSign;
}
inline Symptom symptom_of(Miss miss) {
  using enum Symptom;
  return std::array{kValue, kNan, kInfinity, kFinite, kSmallerPart}[static_cast<std::size_t>(miss)];
}

// The result has another count, shape or dtype than it should. `text` is for display: "shape (2,), not (3,)".
struct WrongForm {
  std::string text;
};
// The call wrote to this operand, or beside it.
struct BadWrite {
  std::string operand;
};
// The expected value is the one that this other target returned.
struct PeerValue {
  std::string target;
};
// A random op drew the wrong share of its samples at or below this value.
struct Threshold {
  double value = 0;
};
// The result differs from its twin's. With a formula, the expected value is the reference, which says who is
// wrong. Without one, the expected value is the twin's.
struct TwinValue {
  enum class Blame : std::uint8_t { kUnknown, kResult, kTwin, kBoth };
  Number value;
  Blame blame = Blame::kUnknown;
};
// The errors in this part of the result are `times` the baseline's, by their root mean square.
struct WrongRegion {
  Box box;
  double times = 0;
  // The verdict's own element is past its derived bound, too.
  bool is_past_bound = false;
};
// What a verdict rests on, besides its element. A call that did not return is its own evidence.
using Evidence = std::variant<std::monostate, WrongForm, BadWrite, PeerValue, Threshold, TwinValue,
                              WrongRegion, Crashed, TimedOut, Raised>;

// Names the row of oracles/relaxations.cc that makes a miss only suspect.
struct Relaxed {
  std::string id;
  // For display only. No decision reads it.
  std::string reason;
};

// An oracle fills in the whole verdict, and nothing edits it afterwards.
struct Verdict {
  // The outcome is kSuspect or kFail.
  Outcome outcome = Outcome::kFail;
  OracleName oracle = OracleName::kReference;
  Symptom symptom = Symptom::kValue;
  Evidence evidence;
  // `subject` numbers the output, check or operand. `index` is the element, or an operand's storage position.
  int subject = 0;
  Index index;
  Number observed;
  Number expected;
  Extended error = 0;
  Error allowed;
  std::optional<Relaxed> relaxation;
  // The verdict is about how a result and its twin differ, in value or in form.
  bool is_of_twins = false;
  // The digits that the expected value was computed with, where a formula gave it.
  int reference_bits = 0;

  [[nodiscard]] std::string_view relaxation_id() const {
    return relaxation ? std::string_view(relaxation->id) : "";
  }
  // Returns the error over the hard bound, which is infinite for a bug that has no size.
  [[nodiscard]] Extended ratio() const {
    return allowed.hard > 0 && std::isfinite(error) ? error / allowed.hard : kInfinity;
  }
  [[nodiscard]] bool is_like(const Verdict& other) const {
    return outcome == other.outcome && oracle == other.oracle && symptom == other.symptom;
  }
};

// All that the oracles say about one target's observation. With no verdicts, it passes.
struct Judgement {
  // Holds the worst verdict of each outcome, oracle and symptom.
  std::vector<Verdict> verdicts;
  std::int64_t elements = 0;
  std::int64_t decided = 0;
  // The largest error over the hard bound, passing elements included, and where it is.
  Extended worst_ratio = 0;
  Index worst_index;
  // `elements` counts only those that were sampled from a large output.
  bool is_sampled = false;
  // An element is grossly off, and only a wide bound or a relaxation keeps it from failing; or it is past its
  // bound, and a relaxation was too costly to try; or a whole output is undecided. The call then counts as
  // not judged, however many other elements are right.
  bool is_inconclusive = false;

  void add(Verdict verdict);
  // These two also keep `worst_ratio`. The first is for every element, and the second adds a verdict on one.
  void note(const ElementOutcome& outcome, std::int64_t flat, const Shape& shape);
  void report(Verdict verdict);
  // Returns the verdict that is like `other`, or null.
  [[nodiscard]] const Verdict* like(const Verdict& other) const;
  [[nodiscard]] bool fails() const;
  [[nodiscard]] bool is_judged() const {
    return elements > 0 && !is_inconclusive && 10 * decided >= 9 * elements;
  }
};

}  // namespace ulpfuzz
