// Makes a few directed calls of a user's kernel, to test what the search cannot: writes to arguments, labels
// that the reference treats specially, and large sizes with varied values.
#pragma once

#include "engine/results/outcome.h"
#include "engine/results/results.h"
#include "engine/run/target_pool.h"

namespace ulpfuzz {

struct KernelProbes {
  // The described API that the kernel is held to, unless the user gave a reference.
  std::string like;
  std::optional<double> seconds;
  // If set, a size that no case has room to make large is a gap. It is unset where the user limits sizes.
  bool wants_every_size_large = false;
  // Trials judge what a kernel writes. Without them, a write that the search cannot judge is a gap.
  bool has_trials = false;
};

// The result has only findings and gaps.
Results probe_kernel(const Harness& harness, const KernelProbes& probes);

}  // namespace ulpfuzz
