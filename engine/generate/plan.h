// What a case does with its op besides calling it: derivatives, a twin, or more steps. A plan is choices
// like any others, so it is replayed and shrunk through the same door.
#pragma once

#include <string>

#include "engine/generate/drawer.h"
#include "engine/generate/generator.h"

namespace ulpfuzz {

// The names of a plan's choices. No description's name can hold an '@'.
inline const std::string kOrderChoice = "@order";
inline const std::string kRelationChoice = "@relation";
// Of the derivative at this level, from 1: its mode, and which of the float tensors it is by.
std::string mode_choice(int level);
std::string input_choice(int level);
// The choice for a later step is 0 where it is left out, and else numbers its binding.
std::string step_choice(int step);
inline constexpr std::int64_t kAnyBinding = -1;
// Ends the names of that step's own choices and tensors.
std::string step_suffix(int step);

// The choices that start a fresh case of this plan.
void propose(Plan plan, const Op& op, Length length, const Generator& generator, Choices& choices,
             Random& random);

// A case in the making, with what its next choices need.
struct Draft {
  const Generator& generator;
  Chooser& chooser;
  const Mood& mood;
  // In any one tensor.
  std::int64_t limit = 0;
  Case made;

  // Returns its position among the inputs.
  int add_input(FillRequest request, bool may_expand = true);
  // The value that the previous choices hold, or 0.
  [[nodiscard]] std::int64_t planned(const std::string& name) const;
};

// Each is false where the plan does not fit the case. `requests` are those of the op's own tensors.
bool add_derivatives(Draft& draft, const std::vector<FillRequest>& requests);
bool add_twin(Draft& draft, const std::vector<FillRequest>& requests);
bool add_steps(Draft& draft);

// The output that derivatives and twins are about: the first with a formula, or else the first.
std::size_t main_output(const std::vector<Output>& outputs);

// Counts a case that this thread has given up because its formula has too many steps.
std::nullopt_t skip_case();
// How many that was, since the last time it was asked.
std::int64_t take_skipped_cases();

// Empty where the case is skipped, or is none of a partial op. Throws UserError for a mistake in any other.
std::optional<Formula> formula_if_any(const Case& drawn, const Dialect& dialect, bool for_derivatives);

}  // namespace ulpfuzz
