// The values of a recorded tensor: the script's own, or stand-ins.
#pragma once

#include "engine/record/recording.h"

namespace ulpfuzz {

// Values like the recorded ones that `seed` alone decides. They repeat with a short prime period, so that a
// reproducer can spell a large tensor in a line, and are equal where the layout has one place for several.
Tensor stand_in(const RecordedTensor& recorded, std::uint64_t seed);

// Its own if the recording has them. Throws UserError where the file of values is missing or cut short.
Tensor values_of(const RecordedTensor& recorded, const Recording& recording, std::uint64_t seed);

Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace ulpfuzz
