// Lines a recorded call up with a binding's, whichever arguments each gives by position, by name or not at
// all.
#pragma once

#include "engine/record/recording.h"
#include "engine/spec/dialect.h"
#include "engine/spec/syntax.h"

namespace ulpfuzz {

// In the order given. A positional one has no name.
using GivenArguments = std::vector<std::pair<std::string, Value>>;
// Each argument of the binding's call, with what the recorded call has in its place.
using Correspondence = std::vector<std::pair<const Expr*, Value>>;

// What a keyword or an API stands for, by the dialect's synonyms, or else itself.
std::string meaning_of(const std::string& word, const Dialect& dialect);

// One for each signature that both fit, and under which what the binding leaves out has its default.
std::vector<Correspondence> correspondences(const GivenArguments& given, const Expr& spelled,
                                            const RecordedApi& api, const Dialect& dialect);

// An empty keyword is a positional argument. For each parameter, the position of its
// argument or -1. Empty where an argument has no parameter.
std::optional<std::vector<int>> places_of(const std::vector<std::string>& keywords,
                                          const std::vector<RecordedParameter>& parameters,
                                          const Dialect& dialect);
// Whether the keyword leaves a result's values as they are.
bool is_neutral(const std::string& keyword, const Dialect& dialect);

}  // namespace ulpfuzz
