// The values of a recorded tensor: the script's own, or stand-ins.
#pragma once

#include "engine/trace/recording.h"

namespace ulpfuzz {

// Values that resemble the recorded ones and depend only on `seed`. They repeat with a short prime period, so
// that a reproducer can write a large tensor in one line. Elements that share memory get equal values.
Tensor stand_in(const RecordedTensor& recorded, std::uint64_t seed, std::int64_t length = kShortPeriod);

// The recorded values if they were kept, or else stand-ins. Throws UserError if their file is missing or cut.
Tensor values_of(const RecordedTensor& recorded, const Recording& recording, std::uint64_t seed);

Tensor converted(Tensor tensor, DType dtype);

}  // namespace ulpfuzz
