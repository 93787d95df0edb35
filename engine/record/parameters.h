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

// Equal numbers of any type are alike, and so are a number and a list of only that number.
bool are_alike(const Value& a, const Value& b);

}  // namespace ulpfuzz
