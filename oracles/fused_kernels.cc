#include "oracles/fused_kernels.h"

#include "core/cases/test_case.h"

namespace ulpfuzz {
namespace {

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

Profile with_rescaled_inputs(const TestCase& test, const Output& output, Profile profile) {
  using enum Primitive;
  const bool has_scaled_sum =
      test.formula.graph.uses_any({output.reference}, {kSum, kDot, kDotOnto, kCumsum}) &&
      test.formula.graph.uses_any({output.reference}, {kMul, kDiv});
  // The factor is rounded, and so is the product.
  if (is_inexact(output.dtype) &&
      (has_scaled_sum || test.formula.graph.uses_any({output.reference}, {kExp, kExpm1})))
    profile.input_blur =
        static_cast<double>(2 * format_of(profile.accumulator_of(output.dtype)).unit_roundoff);
  return profile;
}

bool may_skip_masked_terms(const TestCase& test, const Output& output) {
  return test.formula.graph.uses_any({output.reference}, {Primitive::kDot}) &&
         test.formula.graph.uses_any({output.reference}, {Primitive::kWhere});
}

bool has_infinite_term(const TestCase& test, const Output& output) {
  const auto has_infinity = [](const Input& input) {
    const Tensor& tensor = *input.tensor;
    for (std::int64_t i = 0; i < tensor.count(); ++i) {
      if (std::isinf(tensor.at(i).re)) return true;
    }
    return false;
  };
  return test.formula.graph.uses_any({output.reference}, {Primitive::kExp}) &&
         test.formula.graph.uses_any({output.reference}, {Primitive::kSum, Primitive::kDot}) &&
         std::ranges::any_of(test.drawn.inputs, has_infinity);
}

bool may_leave_range_in_other_order(const TestCase& test, const Output& output, const Profile& profile) {
  if (!is_inexact(output.dtype)) return false;
  Extended largest =
      test.formula.graph.is_pointwise(output.reference) ? 1 : static_cast<Extended>(test.drawn.elements());
  Extended smallest = 1;
  int factors = 0;
  // The graph's first nodes are the inputs.
  const std::vector<bool> is_factor = factors_of(test.formula.graph, output.reference);
  for (std::size_t which = 0; which < test.drawn.inputs.size(); ++which) {
    const Tensor& tensor = *test.drawn.inputs[which].tensor;
    if (!is_inexact(tensor.dtype) || tensor.count() == 0 || !is_factor[which]) continue;
    Extended high = 1;
    Extended low = 1;
    for (std::int64_t i = is_uniform(tensor) ? 1 : tensor.count(); i-- > 0;) {
      const Extended size = magnitude(tensor.at(i));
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
