// Turns a recorded call into a program that calls the same APIs as the script did.
#pragma once

#include "core/cases/case.h"
#include "core/spec/dialect.h"
#include "engine/trace/recording.h"

namespace ulpfuzz {

// The limit on one call's inputs, with the gaps between their elements. Its outputs have the same limit.
inline constexpr std::int64_t kMostRecordedBytes = std::int64_t{2} << 30U;
bool fits_in_a_worker(const RecordedCall& recorded);

Program call_for(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                 const Dialect& dialect);
// Null where the step has no `out`.
const Argument* out_of(const Step& step);
// The case's inputs are the program's operands apart from those of `out`, which come last.
Case case_for(const Program& program, std::vector<Application> steps);

// The generator's choice that gives this layout, or else the most similar one.
LayoutChoice nearest_layout(const Shape& shape, const Layout& layout);

}  // namespace ulpfuzz
