// Spells a formula's steps as one library's calls.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/generate/trial.h"

namespace ulpfuzz {

// The call of `steps`, which the formula was built from, on these tensors. It observes the last step's
// result. Empty where a binding does not cover its step: its `when` is false, or the result does not fit in
// place.
std::optional<Call> lower(const std::vector<Application>& steps, const std::vector<const Binding*>& bindings,
                          std::span<const Input> inputs, LayoutChoice out_layout, Formula& formula,
                          const Dialect& dialect);

// Of a value that is neither a tensor nor a list.
Operand plain_operand(const Value& value, const Dialect& dialect);

// Adds the steps that put the layer that the last step made where its input is, and call it with the
// arguments of `applied`.
void apply_layer(Call& call, Step applied, const Dialect& dialect);

// The operand for an earlier step's output, in a call made by `lower`.
Slot slot_of(const Call& call, const Formula& formula, Link link);

}  // namespace ulpfuzz
