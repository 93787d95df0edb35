// A recorded call as a worker makes it again, in the script's own spelling.
#pragma once

#include "engine/generate/case.h"
#include "engine/record/recording.h"
#include "engine/spec/dialect.h"

namespace ulpfuzz {

// For the tensors of one call, with the gaps between their elements, and as much for its outputs.
inline constexpr std::int64_t kMostRecordedBytes = std::int64_t{2} << 30U;
bool fits_in_a_worker(const RecordedCall& call);

Call call_for(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors, const Dialect& dialect);
// Every target then draws the same numbers.
void add_seeding(Call& call, const Dialect& dialect);
// Null where the step has no `out`.
const Operand* out_of(const Step& step);
// The call's buffers but for those of `out`, which come last.
std::vector<Input> inputs_of(const Call& call);

// The generator's layout that is the same, or else most alike.
LayoutChoice nearest_layout(const Shape& shape, const Layout& layout);

}  // namespace ulpfuzz
