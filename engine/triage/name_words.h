// Compares the names of ops, functions and operators by their words, so that no rule needs a list of names.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ulpfuzz {

using NameWords = std::set<std::string>;

// Splits a name at underscores, dots and colons, in lower case and without a rank such as "2d".
NameWords words_of_name(std::string_view name);

// Returns what follows the last dot or colon, which is the name without its module or namespace.
std::string_view unqualified(std::string_view name);

// For example, `weight_norm` is short for `weight_norm_interface`. One word says too little, and a derivative
// has its own kernel.
bool is_short_for(const NameWords& name, const NameWords& longer);

// Whether two names differ only in a short affix or in their last letter, as `median` and `nanmedian` do, or
// `tril` and `triu`.
bool share_stem(std::string_view a, std::string_view b);

// Whether some of the words, run together, give the name, as `half` and `normal` give `HalfNormal`.
bool spell_name(const NameWords& words, std::string_view name);

// Returns the words that both names have.
NameWords common_words(const NameWords& a, const NameWords& b);

}  // namespace ulpfuzz
