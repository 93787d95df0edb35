// Reads the comparisons that backends/worker/twin.py writes.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "core/program/comparison.h"

namespace ulpfuzz {

// `tensor_at` gives the tensor that the comparison names by a number. Throws std::exception for garbage.
Comparison comparison_in(const nlohmann::json& json, const std::function<Tensor(std::size_t)>& tensor_at);

}  // namespace ulpfuzz
