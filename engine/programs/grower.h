// Grows programs step by step. Each step is run uncompiled before it is kept, so a program is valid by
// construction, and the library itself says what each tensor's shape is and which tensors share memory.
#pragma once

#include "engine/generate/generator.h"
#include "engine/programs/memory.h"
#include "engine/programs/runner.h"

namespace ulpfuzz::programs {

struct Growth {
  Runner& runner;
  const Memory& memory;
  // It gives the dtypes and sizes to keep within, and the described calls that may be steps.
  const Generator& generator;
  std::int64_t most_steps = 0;
  bool may_take_gradients = true;
  // A program may start from one that reached new code.
  bool mutates = true;
};

// Empty where no step could be made.
std::optional<Listing> grow(const Growth& growth, Random& random);

}  // namespace ulpfuzz::programs
