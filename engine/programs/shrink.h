// Shrinks a program that fails, and finds the stage of the compiler to blame.
#pragma once

#include "engine/programs/runner.h"

namespace ulpfuzz::programs {

// The listing's last call has the verdict, when it is compiled up to the stage.
struct Miscompilation {
  Listing listing;
  const Stage* stage = nullptr;
  CompiledVerdict verdict;
};

struct Shrunk {
  // Its stage is the first that shows the fault.
  Miscompilation smallest;
  // The same before any step was replaced by a plainer one.
  Listing with_own_steps;
  // False where the time or the tries ran out.
  bool is_finished = true;
};

// Each try is a compilation, so the edits that remove most come first, and all run on the cheapest stage that
// fails. It returns what it has when its thread's time ends.
Shrunk shrink(Miscompilation failure, Runner& runner);

}  // namespace ulpfuzz::programs
