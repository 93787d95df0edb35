// A case made ready to run and to judge: its formula, and its call in one library's spelling.
#pragma once

#include <optional>
#include <vector>

#include "engine/call/call.h"
#include "engine/generate/generator.h"
#include "engine/spec/formula.h"

namespace ulpfuzz {

struct Trial {
  Case drawn;
  // One for each step.
  std::vector<const Binding*> bindings;
  Formula formula;
  Call call;
  // The text of the law that its twin is by, if one is.
  std::string law;
  // For a near miss: what was changed.
  std::string spoiled;
  // The argument and the class of its fault, which tell one missing check from another.
  std::string spoiled_kind;
  // Keeps an op alive that came with a saved case.
  std::shared_ptr<const LearnedOp> learned;
  // Its call is a script's own, of any size and with no choices behind it.
  bool is_recorded = false;
  // It has another trial's formula and call, and so cost little to make.
  bool is_refill = false;
  // For a crash that needs them: the calls that a fresh process makes first.
  std::vector<std::shared_ptr<const Trial>> history;

  // The first step's, by which a chain goes too.
  [[nodiscard]] const Binding& binding() const { return *bindings.front(); }
  [[nodiscard]] const Op& op() const { return *binding().op; }
  // What a fault of it is put down to. The call that dies of a damaged heap can be any.
  [[nodiscard]] const Op& blamed_op() const { return history.empty() ? op() : history.front()->op(); }
};

// Empty where a binding does not cover its step, or the case's plan does not fit.
std::optional<Trial> prepare(Case drawn, const Binding& binding, const Catalog& catalog);
// The same with the case's formula given, however costly that is.
std::optional<Trial> prepare(Case drawn, std::optional<Formula> formula, const Binding& binding,
                             const Catalog& catalog);

// Draws until a case fits the limits and the binding. Empty after many tries.
std::optional<Trial> draw_trial(const Generator& generator, const Binding& binding, Length length,
                                Random& random, Plan plan = Plan::kPlain);

std::optional<Trial> replay_trial(const Generator& generator, const Binding& binding, const Choices& choices,
                                  Random* random = nullptr);

// The same call on tensors that are filled anew.
std::optional<Trial> with_new_values(const Generator& generator, const Trial& trial, Random& random);
// The refill of `form` that had these tensors.
Trial with_inputs(Trial form, const std::vector<SharedTensor>& tensors);

// The same case in the library of `generator`, by a binding of its op that covers it. Empty where there is
// none, or the case would not have the same tensors there.
std::optional<Trial> in_other_library(const Generator& generator, const Trial& trial, Random& random);

}  // namespace ulpfuzz
