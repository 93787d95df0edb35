// A test case is ready to run and to judge: it has a formula, and a program for one library.
#pragma once

#include <memory>
#include "core/cases/case.h"
#include "core/program/program.h"
#include "core/spec/catalog.h"
#include "core/spec/formula.h"

namespace ulpfuzz {

enum class Origin : std::uint8_t {
  // The generator drew the case from choices, or the case was saved with them.
  kDrawn,
  // The case is the user's own call. It has no choices behind it, and may be of any size.
  kRecorded,
};

// Says how the generator changed a plain call, as it does for a near miss or for the large tier.
struct Variation {
  // The key tells one cause from another in a signature, so its text must never change.
  std::string key;
  // Describes the change in a finding's trigger.
  std::string text;
  // The elements of the largest tensor that the program makes on the device, if it makes any.
  std::int64_t device_elements = 0;
};

struct TestCase {
  Case drawn;
  // Each step has one binding.
  std::vector<const Binding*> bindings;
  Formula formula;
  Program program;
  // The text of the law that the twin follows from, or empty if the twin uses no law.
  std::string law;
  std::optional<Variation> variation;
  // Keeps an op alive that came with a saved case.
  std::shared_ptr<const LearnedOp> learned;
  Origin origin = Origin::kDrawn;
  // A resampled case reuses another case's formula and program with new values, so it cost little to make.
  bool is_resampled = false;
  // Says why a recorded call may be right although it misses the formula. It is empty unless the call is
  // outside its description.
  std::string outside_description;
  // The devices on which this case passed when it was saved to a corpus.
  std::vector<std::string> passed_on;
  // The calls that a fresh process must make first, for a crash that does not happen alone.
  std::vector<std::shared_ptr<const TestCase>> history;

  // A call is known to be valid where a description drew it. Any other call may be refused, and a crash in it
  // is only a misuse.
  [[nodiscard]] bool may_be_invalid() const { return program.is_speculative; }
  void set_may_be_invalid(bool may_be) { program.is_speculative = may_be; }
  // Nothing is known of the result of an API that was learned or not recognised, not even its shape.
  [[nodiscard]] bool has_known_form() const { return !formula.step_outputs.front().front().is_unknown; }
  // Returns the binding of the first step, which also names a chain.
  [[nodiscard]] const Binding& binding() const { return *bindings.front(); }
  [[nodiscard]] const Op& op() const { return *binding().op; }
  // Returns the op that a bug is attributed to. Any call can crash on a heap that an earlier call damaged.
  [[nodiscard]] const Op& blamed_op() const { return history.empty() ? op() : history.front()->op(); }
};

}  // namespace ulpfuzz
