// Tests whether a description holds for a recorded call whose sizes or options its op does not draw.
#pragma once

#include "engine/run/executor.h"
#include "engine/trace/as_made.h"

namespace ulpfuzz {

// Returns true if the call fits the formula in double precision, on plain values, in a contiguous layout or
// with a real option changed a little, or if the nearest call that the op does draw fails too. `made` must
// have failed, and `made.caveat` must be empty.
bool description_holds(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser,
                       const Generator& generator, Executor& executor);

}  // namespace ulpfuzz
