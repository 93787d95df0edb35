// Chooses the sizes at which a reference is traced, and finds how a traced number depends on those sizes.
#pragma once

#include <span>

#include "engine/trace/signature.h"

namespace ulpfuzz {

// The first entry is the base. The others change one size a little, one size a lot, or all sizes.
std::vector<Sizes> sizes_to_trace(const ArgumentList& list);

// Finds a simple expression of the sizes that equals `values[i]` at `sizes[i]`, if there is one.
std::optional<std::string> fitted_text(const Value::List& values, std::span<const Sizes> sizes);

}  // namespace ulpfuzz
