// Says in words which sizes show a bug, as in "only when N is no multiple of 8".
#pragma once

#include <functional>
#include <optional>

#include "core/cases/choices.h"

namespace ulpfuzz {

// Returns one phrase for each size whose results all fit a simple rule. `fails` returns nothing for choices
// that give no test case.
std::vector<std::string> size_conditions(const Choices& choices,
                                         const std::function<std::optional<bool>(const Choices&)>& fails);

}  // namespace ulpfuzz
