// Runs an op's `draw` and `arg` lines against a Chooser.
#pragma once

#include <optional>
#include <vector>

#include "core/cases/case.h"
#include "core/spec/dialect.h"
#include "engine/generate/fill.h"

namespace ulpfuzz {

// A case before its tensors have layouts and values.
struct Outline {
  Application step;
  std::vector<FillRequest> tensors;
};

// Empty where the op's first dtype can be none of `dtypes`; no dtypes means any.
// Throws UserError with the file and line of a mistake in the description.
std::optional<Outline> draw_outline(const Op& op, const Dialect& dialect, const std::vector<DType>& dtypes,
                                    const Swarm& swarm, Chooser& chooser);

// The tensor that a step of a chain starts from.
struct Lead {
  DType dtype = DType::kFloat32;
  Shape shape;
  bool operator==(const Lead&) const = default;
};

// The same for an op whose first tensor must be `lead`, with any values. Its choices' names end in `suffix`.
std::optional<Outline> draw_follower(const Op& op, const Dialect& dialect, const Lead& lead,
                                     const std::string& suffix, const Swarm& swarm, Chooser& chooser);

}  // namespace ulpfuzz
