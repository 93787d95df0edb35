#include "oracles/kernel_freedom.h"

#include "engine/generate/generator.h"

namespace ulpfuzz {
namespace {

bool uses_any(const Trial& trial, const Output& output, std::initializer_list<Primitive> primitives) {
  const Graph& graph = trial.formula.graph;
  const std::vector<bool> needed = graph.needed_by({output.truth});
  for (int i = 0; i < graph.size(); ++i) {
    if (needed[i] && std::ranges::count(primitives, graph[{i}].primitive) > 0) return true;
  }
  return false;
}

// For each node, whether its size goes into a product or a sum. A mask is only added to an exponent.
std::vector<bool> factors_of(const Graph& graph, NodeId root) {
  using enum Primitive;
  const std::vector<bool> needed = graph.needed_by({root});
  std::vector<bool> is_factor(needed.size());
  for (int i = graph.size(); i-- > 0;) {
    const Node& node = graph[{i}];
    if (!needed[i] || node.primitive == kExp || node.primitive == kLess || node.primitive == kEqual) continue;
    const bool combines =
        std::ranges::count(std::array{kMul, kDiv, kDot, kDotOnto, kSum, kProd, kCumsum}, node.primitive) > 0;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      // The third operand of a sum of products is a term that is added to it.
      if (is_factor[i] || (combines && k < 2)) is_factor[node.operands[k].index] = true;
    }
  }
  return is_factor;
}

}  // namespace

bool is_users_kernel(const Trial& trial) {
  const Binding& binding = trial.binding();
  return binding.op->is_partial || (binding.spelling != nullptr && binding.spelling->is_adapted);
}

Profile with_rescaled_inputs(const Trial& trial, const Output& output, Profile profile) {
  using enum Primitive;
  const bool has_scaled_sum =
      uses_any(trial, output, {kSum, kDot, kDotOnto, kCumsum}) && uses_any(trial, output, {kMul, kDiv});
  // The factor is rounded, and so is the product.
  if (is_inexact(output.dtype) && (has_scaled_sum || uses_any(trial, output, {kExp, kExpm1})))
    profile.input_blur =
        static_cast<double>(2 * format_of(profile.accumulator_of(output.dtype)).unit_roundoff);
  return profile;
}

bool may_skip_masked_terms(const Trial& trial, const Output& output) {
  return uses_any(trial, output, {Primitive::kDot}) && uses_any(trial, output, {Primitive::kWhere});
}

bool has_infinite_term(const Trial& trial, const Output& output) {
  const auto has_infinity = [](const Input& input) {
    const Tensor& tensor = *input.tensor;
    for (std::int64_t i = 0; i < tensor.count(); ++i) {
      if (std::isinf(tensor.at(i).re)) return true;
    }
    return false;
  };
  return uses_any(trial, output, {Primitive::kExp}) &&
         uses_any(trial, output, {Primitive::kSum, Primitive::kDot}) &&
         std::ranges::any_of(trial.drawn.inputs, has_infinity);
}

Profile with_long_sums(Profile profile) {
  profile.sum_cap = kMostElements;
  return profile;
}

bool may_leave_range_in_other_order(const Trial& trial, const Output& output, const Profile& profile) {
  if (!is_inexact(output.dtype)) return false;
  Wide largest =
      trial.formula.graph.is_pointwise(output.truth) ? 1 : static_cast<Wide>(trial.drawn.elements());
  Wide smallest = 1;
  int factors = 0;
  // The graph's first nodes are the inputs.
  const std::vector<bool> is_factor = factors_of(trial.formula.graph, output.truth);
  for (std::size_t which = 0; which < trial.drawn.inputs.size(); ++which) {
    const Tensor& tensor = *trial.drawn.inputs[which].tensor;
    if (!is_inexact(tensor.dtype) || tensor.count() == 0 || !is_factor[which]) continue;
    Wide high = 1;
    Wide low = 1;
    for (std::int64_t i = is_uniform(tensor) ? 1 : tensor.count(); i-- > 0;) {
      const Wide size = magnitude(tensor.at(i));
      if (size == 0 || !std::isfinite(size)) continue;
      high = std::max(high, size);
      low = std::min(low, size);
    }
    largest *= high;
    smallest *= low;
    ++factors;
  }
  const Format& format = format_of(profile.accumulator_of(output.dtype));
  return largest > format.max || (factors > 1 && smallest < format.min_normal);
}

bool is_lost_to_range(Number observed, DType dtype, const Profile& profile) {
  return !is_finite(observed) ||
         magnitude(observed) < std::sqrt(format_of(profile.accumulator_of(dtype)).min_normal);
}

}  // namespace ulpfuzz
