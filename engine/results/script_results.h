// Holds the verdict on each call that a script made.
#pragma once

#include "engine/results/changes.h"
#include "engine/results/model_results.h"
#include "engine/trace/recording.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// What `judge` and `assert_accurate` say of one call. docs/judge.md defines the words.
enum class CallOutcome : std::uint8_t {
  kExact,
  kRounding,
  kSuspect,
  kWrong,
  kCrash,
  kRaises,
  kUndecided,
  kNotJudged
};

inline std::string_view name_of(CallOutcome outcome) {
  return std::array{"exact", "rounding", "suspect", "wrong", "crash", "raises", "undecided", "not judged"}
      [static_cast<std::size_t>(outcome)];
}

struct CallVerdict {
  std::string target;
  std::string api;
  // The call as Python, with its tensors.
  std::string call;
  // For a gradient, this names the tensor that the call is differentiated by.
  std::string gradient_by;
  std::vector<std::string> sources;
  // How often the script made the call.
  std::int64_t count = 1;
  // A `diff` says how its two sides contrast.
  std::variant<CallOutcome, Contrast> verdict = CallOutcome::kUndecided;
  std::string reason;
  // Whether a reference decided the call.
  bool is_judged = false;
  bool is_sampled = false;
  // The element that is nearest to its bound, or furthest past it.
  std::optional<ElementFigures> element;
  std::string finding;
  // The name of the call's gap, or empty if the call leaves no gap.
  std::string gap;
  // The path of the model's module that made the call.
  std::string module;

  [[nodiscard]] bool is(CallOutcome outcome) const { return verdict == decltype(verdict)(outcome); }
  [[nodiscard]] std::string_view verdict_name() const {
    return std::visit([](auto each) { return name_of(each); }, verdict);
  }
};

struct ScriptResults {
  std::vector<CallVerdict> calls;
  std::vector<PassedOver> passed_over;
  // Sentences about the script as a whole.
  std::vector<std::string> notes;
  std::optional<Explanation> explanation;
  std::optional<RunComparison> runs;
};

inline std::string notes_text(const ScriptResults& script) {
  std::string text;
  for (const std::string& note : script.notes) text += "Note: " + note + ".\n";
  return text;
}

}  // namespace ulpfuzz
