// A reference is traced at a few sizes. This chooses them, and finds the rule by which a number follows them.
#pragma once

#include <span>

#include "engine/check/signature.h"

namespace ulpfuzz {

// The first is the base. The others change one size a little, one size a lot, or all.
std::vector<Sizes> sizes_to_trace(const ArgumentList& list);

// An expression of the sizes that gives each value at its sizes. Empty where no simple one does.
std::optional<std::string> fitted_text(const Value::List& values, std::span<const Sizes> sizes);

}  // namespace ulpfuzz
