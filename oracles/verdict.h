// What an oracle says about one observation.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "engine/call/shape.h"
#include "tolerance/fit.h"

namespace ulpfuzz {

enum class OracleName : std::uint8_t { kCrash, kMemory, kReference, kDifferential, kMetamorphic, kGradient };
inline constexpr std::array<std::string_view, 6> kOracleNames = {"crash",        "memory",      "reference",
                                                                 "differential", "metamorphic", "gradient"};

enum class Symptom : std::uint8_t {
  // One for each Miss, in its order.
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
};

// Finding ids hash these names, so they never change.
inline constexpr std::array<std::string_view, 19> kSymptomNames = {
    "value",  "nan",    "infinity",      "finite",      "smaller-part", "unwritten", "check",
    "shape",  "dtype",  "changed-input", "stray-write", "killed",       "hang",      "assert",
    "memory", "raises", "disagrees",     "relation",    "distribution"};

inline std::string_view name_of(OracleName oracle) { return kOracleNames[static_cast<std::size_t>(oracle)]; }
inline std::string_view name_of(Symptom symptom) { return kSymptomNames[static_cast<std::size_t>(symptom)]; }

// Whether a verdict with this symptom names an element, with its observed and expected values.
inline bool is_about_element(Symptom symptom) {
  return symptom <= Symptom::kCheck || symptom == Symptom::kDisagrees || symptom == Symptom::kRelation;
}

struct Verdict {
  // Suspect or fail.
  Fit fit = Fit::kFail;
  OracleName oracle = OracleName::kReference;
  Symptom symptom = Symptom::kValue;
  // A signal, a message, or why a result is only suspect.
  std::string detail;
  // Which output, check or buffer, and where in it. For a buffer, `index` holds the storage position.
  int subject = 0;
  Index index;
  Number observed;
  Number expected;
  Wide error = 0;
  Error allowed;
  // It is about how a result and its twin differ. `expected` is then the truth, or with none the twin's
  // value, and `detail` says which is wrong.
  bool is_of_twins = false;
  Number twin;

  [[nodiscard]] bool has_excuse() const {
    return fit == Fit::kSuspect && symptom <= Symptom::kCheck && !detail.empty();
  }
  // Error over the hard bound. Infinite for a fault with no size.
  [[nodiscard]] Wide ratio() const {
    return allowed.hard > 0 && std::isfinite(error) ? error / allowed.hard : kInfinity;
  }
  [[nodiscard]] bool is_like(const Verdict& other) const {
    return fit == other.fit && oracle == other.oracle && symptom == other.symptom;
  }
};

// All that the oracles say about one target's observation. With no verdicts, it passes.
struct Judgement {
  // The worst of each kind.
  std::vector<Verdict> verdicts;
  std::int64_t elements = 0;
  std::int64_t decided = 0;
  // The largest error over the hard bound, passing elements included, and where it is.
  Wide worst_ratio = 0;
  Index worst_index;
  // `elements` counts only those that were sampled from a large output.
  bool is_sampled = false;
  // An element is grossly off, and only a wide bound or a relaxation keeps that from failing; or a whole
  // output is undecided. However many others are right, the call is then not judged.
  bool has_doubt = false;

  void add(Verdict verdict);
  // Null where there is none.
  [[nodiscard]] const Verdict* like(const Verdict& other) const;
  [[nodiscard]] bool fails() const;
  [[nodiscard]] bool is_judged() const { return elements > 0 && !has_doubt && 10 * decided >= 9 * elements; }
};

}  // namespace ulpfuzz
