// Which sizes show a fault, in words: "only when N is no multiple of 8".
#pragma once

#include <functional>
#include <optional>

#include "engine/generate/choices.h"

namespace ulpfuzz {

// `fails` is empty for choices that give no case. One phrase for each size whose trials all fit a simple
// rule.
std::vector<std::string> size_conditions(const Choices& choices,
                                         const std::function<std::optional<bool>(const Choices&)>& fails);

}  // namespace ulpfuzz
