// Calls to try on an API of which no example was accepted.
#pragma once

#include "engine/learn/survey.h"

namespace ulpfuzz {

// With the parameters that have no default, and tensors of several ranks.
std::vector<Sketch> guesses_of(const Surveyed& api);

// A value of the parameter's kind, passed by name. Empty for a kind that cannot be made.
std::optional<Argument> guessed_keyword(const Parameter& parameter);

}  // namespace ulpfuzz
