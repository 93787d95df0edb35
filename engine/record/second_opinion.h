// Whether a description holds for a recorded call whose sizes or options its op does not draw.
#pragma once

#include "engine/record/as_made.h"
#include "engine/search/examiner.h"

namespace ulpfuzz {

// True if the library fits the formula on the same call in double precision or on plain values, or fails it
// in the nearest call that the op does draw. `made` has failed, and has no doubt of its own.
bool description_holds(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser,
                       const Generator& generator, Examiner& examiner);

}  // namespace ulpfuzz
