// The functions that every description can call: primitives, draws, and helpers for shapes and dtypes.
#pragma once

#include <vector>

#include "core/spec/interpreter.h"

namespace ulpfuzz {

const std::vector<Function>& builtins();

}  // namespace ulpfuzz
