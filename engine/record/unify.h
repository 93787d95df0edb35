// Guesses an op's arguments from the value of one expression of a binding.
#pragma once

#include "engine/spec/syntax.h"

namespace ulpfuzz {

// One for each `arg` of the op.
using KnownArguments = std::vector<std::optional<Value>>;

// Sees through lists, items, conditionals and defs. It is only a guess, so evaluate the expression
// afterwards. False, with nothing changed, where the value says nothing of the arguments.
bool unify(const Expr& expr, const Value& value, KnownArguments& known);

}  // namespace ulpfuzz
