// Differentiation of the formula graph, by the rules in configs/derivatives.ulp.
#pragma once

#include "engine/spec/catalog.h"
#include "engine/spec/formula.h"

namespace ulpfuzz {

// Adds the gradient of `result` with respect to `input`, for the incoming gradient `seed`, as more
// nodes. It is a formula like any other: it has its own bound, and can be differentiated again.
// At a kink the bound admits either side, and whatever lies between.
// Complex gradients follow PyTorch's convention, the conjugate Wirtinger derivative.
// Unset where a primitive on the way has no rule.
NodeId gradient(Graph& graph, NodeId result, NodeId seed, NodeId input, const Catalog& catalog);

struct Derivative {
  // A gradient from the result's side, or a tangent from the input's.
  enum class Mode : std::uint8_t { kReverse, kForward };
  Mode mode = Mode::kReverse;
  // Positions among the case's tensors.
  int input = 0;
  int seed = 0;
  // The function is taken to be finite and in range everywhere, so that no element needs all of it.
  bool trusts_function = false;
};

// The output's derivative, with those of its accepted formulas. It is unspecified wherever the function or
// the derivative is not finite in its dtype, and has no truth where the output has none or a rule is missing.
Output differentiated(Graph& graph, const Output& output, const Derivative& derivative,
                      const Catalog& catalog);

}  // namespace ulpfuzz
