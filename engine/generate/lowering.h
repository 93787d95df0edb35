// Lowers a formula's steps to a program for one library.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// The program of `steps`, which the formula was built from, on these tensors. It observes the last step's
// result. Empty where a binding does not cover its step: its `when` is false, or the result does not fit in
// place.
std::optional<Program> lower(const std::vector<Application>& steps,
                             const std::vector<const Binding*>& bindings, std::span<const Input> inputs,
                             LayoutChoice out_layout, Formula& formula, const Dialect& dialect);

// Converts a value that is neither a tensor nor a list.
Argument plain_argument(const Value& value, const Dialect& dialect);

// Adds the steps that put the layer that the last step made where its input is, and call it with the
// arguments of `applied`.
void apply_layer(Program& program, Step applied, const Dialect& dialect);

// The slot of an earlier step's output, in a program that `lower` made.
Slot slot_of(const Program& program, const Formula& formula, Link link);

}  // namespace ulpfuzz
