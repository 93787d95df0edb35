// Pairs a recorded call's arguments with a binding's, whether they are positional, named or left out.
#pragma once

#include "core/spec/dialect.h"
#include "core/spec/syntax.h"
#include "engine/trace/recording.h"

namespace ulpfuzz {

using Parameters = std::vector<RecordedParameter>;
// The arguments in the order given. A positional argument has an empty name.
using GivenArguments = std::vector<std::pair<std::string, Value>>;
// Each argument of the binding's call, with what the recorded call has in its place.
using Correspondence = std::vector<std::pair<const Expr*, Value>>;

// The canonical name of a keyword or an API by the dialect's synonyms, or the word itself if it has none.
std::string meaning_of(const std::string& word, const Dialect& dialect);

// One for each signature that fits both calls, if the arguments that the binding omits have their defaults.
std::vector<Correspondence> correspondences(const GivenArguments& given, const Expr& binding_call,
                                            const RecordedApi& api, const Dialect& dialect);

// For each parameter, returns the position of its argument, or -1. An empty keyword means a positional
// argument. Returns nothing if an argument matches no parameter.
std::optional<std::vector<int>> places_of(const std::vector<std::string>& keywords,
                                          const Parameters& parameters, const Dialect& dialect);
// Whether the word is on the list of the dialect's [recording] that is named `role`.
bool has_role(const std::string& word, const char* role, const Dialect& dialect);
// Whether the keyword leaves a result's values as they are.
inline bool is_neutral(const std::string& keyword, const Dialect& dialect) {
  return has_role(keyword, "neutral", dialect);
}

}  // namespace ulpfuzz
