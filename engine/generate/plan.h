// What a case does with its op besides calling it: derivatives, a twin, or more steps. A plan is choices
// like any others, so it is replayed and shrunk in the same way.
#pragma once

#include <string>

#include "engine/generate/drawer.h"
#include "engine/generate/generator.h"

namespace ulpfuzz {

// The names of a plan's choices. No description's name can hold an '@'.
inline const std::string kOrderChoice = "@order";
inline const std::string kRelationChoice = "@relation";
// These two choose the mode of the derivative at this level, from 1, and the float tensor that it is taken
// by.
std::string mode_choice(int level);
std::string input_choice(int level);
// The choice for a later step is 0 where it is left out, and else numbers its binding.
std::string step_choice(int step);
inline constexpr std::int64_t kAnyBinding = -1;
// This suffix ends the names of a later step's own choices and tensors.
std::string step_suffix(int step);

// The choices that start a fresh case of this plan.
void propose(Plan plan, const Op& op, Length length, const Generator& generator, Choices& choices,
             Random& random);

// A case in the making, with what its next choices need.
struct Draft {
  const Generator& generator;
  Chooser& chooser;
  const Swarm& swarm;
  // The most elements that any one tensor may have.
  std::int64_t limit = 0;
  Case made;

  // Returns the new input's position among the inputs.
  int add_input(FillRequest request, bool may_expand = true);
  // The value that the previous choices hold, or 0.
  [[nodiscard]] std::int64_t planned(const std::string& name) const;
  [[nodiscard]] const RelationKind& planned_relation() const;
};

bool is_hermitian(const FillRequest& request);

// Both return false if the plan does not fit the case. `requests` describe the op's own tensors.
bool add_derivatives(Draft& draft, const std::vector<FillRequest>& requests);
bool add_steps(Draft& draft);

// Counts a case that this thread has given up because its formula has too many steps.
std::nullopt_t skip_case();
// Returns this thread's count of skipped cases, and resets it.
std::int64_t take_skipped_cases();

// Empty if the case is skipped, or lies outside a partial op's domain. Throws UserError for an error in the
// description of any other op.
std::optional<Formula> formula_if_any(const Case& drawn, const Dialect& dialect, bool for_derivatives);

}  // namespace ulpfuzz
