// Differentiation of the formula graph, by the rules in configs/derivatives.ulp.
#pragma once

#include "core/spec/catalog.h"
#include "core/spec/formula.h"

namespace ulpfuzz {

// Adds nodes for the gradient of `result` with respect to `input`, given the incoming gradient `seed`. The
// gradient is an ordinary formula: it has its own bound, and can be differentiated again. At a kink the bound
// admits any value between the one-sided derivatives. Complex gradients follow PyTorch's convention, the
// conjugate Wirtinger derivative. Returns an unset id if a primitive on the path has no rule.
NodeId gradient(Graph& graph, NodeId result, NodeId seed, NodeId input, const Catalog& catalog);

struct Derivative {
  // Reverse mode gives a gradient, and forward mode a tangent.
  enum class Mode : std::uint8_t { kReverse, kForward };
  Mode mode = Mode::kReverse;
  // Positions among the case's tensors.
  int input = 0;
  int seed = 0;
  // Assume that the function is finite and in range, so that no element depends on the whole result.
  bool trusts_function = false;
};

// Differentiates the output and its accepted formulas. Elements are unspecified where the function or the
// derivative is not finite in its dtype. The reference is unset if the output has none or a rule is missing.
Output differentiated(Graph& graph, const Output& output, const Derivative& derivative,
                      const Catalog& catalog);

}  // namespace ulpfuzz
