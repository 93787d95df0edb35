#include "oracles/derivative_range.h"

namespace ulpfuzz {
namespace {

Extended binades_from_one(Number value) {
  const Extended size = magnitude(value);
  return size > 0 ? std::fabs(std::log2(size)) : 0;
}

// Returns how many binades the element at `only` lies from 1. With no index, a pointwise op uses its furthest
// element, since each is a factor. Any other op uses the largest, which sets the size of sums and norms.
Extended binades_of(const Tensor& tensor, const Index* only, bool is_pointwise) {
  if (tensor.count() == 0 || !is_inexact(tensor.dtype)) return 0;
  if (only != nullptr) return binades_from_one(tensor.at(wrapped_position(*only, tensor.shape)));
  Extended largest = 0;
  Extended smallest = 1;
  for (std::int64_t i = is_uniform(tensor) ? 1 : tensor.count(); i-- > 0;) {
    const Extended size = magnitude(tensor.at(i));
    largest = std::max(largest, size);
    if (is_pointwise && size > 0) smallest = std::min(smallest, size);
  }
  return std::max(binades_from_one({largest}), binades_from_one({smallest}));
}

// A derivative may divide by a reduction's result, so the smallest element of such a result counts too.
Extended binades_of(const Array<Extended>& result, const Index* only, bool is_reduced) {
  if (only != nullptr) return binades_from_one(result.at(*only).number());
  Extended most = 0;
  for (const Bounded<Extended>& element : *result.storage) {
    if (element.size() > (is_reduced ? element.error.hard : 1))
      most = std::max(most, binades_from_one(element.number()));
  }
  return most;
}

// What a function's derivative multiplies its seed by.
enum class Factors : std::uint8_t { kNone, kOperands, kPowers };

Factors factors_in(const Graph& graph, NodeId root) {
  using enum Primitive;
  const std::vector<bool> needed = graph.needed_by({root});
  Factors most = Factors::kNone;
  for (int i = 0; i < graph.size(); ++i) {
    const Primitive primitive = graph[{i}].primitive;
    const Group group = primitive_signature(primitive).group;
    // A division by a constant, as in a mean, is a product.
    const bool scales = primitive == kDiv && graph[graph[{i}].operands[1]].primitive == kConstant;
    const bool is_product = primitive == kMul || primitive == kDot || primitive == kDotOnto || scales;
    const bool has_powers =
        group == Group::kComplexFunction || group == Group::kRealFunction || group == Group::kLinearAlgebra ||
        (primitive >= kDiv && primitive <= kFloorDivide) || primitive == kProd || primitive == kCumprod ||
        (primitive == kAbs && graph[graph[{i}].operands[0]].kind == Kind::kComplex);
    if (needed[i])
      most = std::max(most, is_product ? Factors::kOperands : has_powers ? Factors::kPowers : Factors::kNone);
  }
  return most;
}

// A factor that leaves the range becomes infinite or loses its digits. That makes a term infinite, NaN or
// smaller, and never more than a few times larger. The bound of a sum stands for the size of its terms.
bool can_come_of_lost_factor(const Verdict& miss, const Format& format) {
  constexpr Extended kMostGrowth = 2;
  return !is_finite(miss.observed) || !is_finite(miss.expected) ||
         miss.error <=
             kMostGrowth * std::max(magnitude(miss.expected), miss.allowed.tight / format.unit_roundoff);
}

}  // namespace

// A derivative multiplies its seeds by powers of the inputs and of the result, in an order of the library's
// choosing, and stores each step in the dtype. The k-th derivative takes powers up to 2k + 1 of the inputs,
// or up to k + 1 of the result. That of a sum of products takes only the other operands.
DerivativeRange::Reach DerivativeRange::reach_at(const Output& output, const Index& index) {
  if (reach_everywhere_) return *reach_everywhere_;
  const Case& drawn = test_.drawn;
  const std::vector<Output>& outputs = test_.formula.step_outputs.front();
  const Output& function = outputs[main_output(outputs)];
  const bool is_pointwise = test_.formula.graph.is_pointwise(function.reference);
  const bool is_local = is_pointwise && function.shape == output.shape;
  const Index* only = is_local ? &index : nullptr;
  Extended inputs = 0;
  for (const Input& input : drawn.own_inputs())
    inputs = std::max(inputs, binades_of(*input.tensor, only, is_pointwise));
  for (const Value& argument : drawn.steps.front().arguments) {
    // In an op that is not pointwise, a float argument is a norm's eps, which is added and is not a factor.
    if (argument.is<double>() && is_pointwise)
      inputs = std::max(inputs, binades_from_one({argument.number()}));
  }
  const Array<Extended>* result = reference_.of(function.reference, profile_);
  const bool is_reduced = drawn.own_inputs().size() == 1 &&
                          element_count(function.shape) <= drawn.inputs.front().tensor->count() &&
                          function.shape != drawn.inputs.front().tensor->shape;
  const auto order = static_cast<Extended>(drawn.derivatives.size());
  Reach reach{inputs * (order + 1)};
  if (factors_in(test_.formula.graph, function.reference) == Factors::kPowers)
    reach = {std::max(inputs * (2 * order + 1),
                      result == nullptr ? 0 : binades_of(*result, only, is_reduced) * (order + 1))};
  for (const Derivative& each : drawn.derivatives)
    reach.of_seeds += binades_of(*drawn.inputs[each.seed].tensor, only, is_pointwise);
  if (!is_local) reach_everywhere_ = reach;
  return reach;
}

bool DerivativeRange::may_be_left(const Output& output, const Verdict& miss) {
  const std::vector<Output>& outputs = test_.formula.step_outputs.front();
  if (!has_factors_)
    has_factors_ = factors_in(test_.formula.graph, outputs[main_output(outputs)].reference) != Factors::kNone;
  // With no factor, only a sum of the seed's elements can overflow.
  if (!*has_factors_ && is_finite(miss.observed)) return false;
  if (!can_come_of_lost_factor(miss, format_of(output.dtype))) return false;
  const Reach reach = reach_at(output, miss.index);
  // A result that cancels to nothing is no factor.
  const Extended of_result =
      magnitude(miss.expected) > miss.allowed.hard ? binades_from_one(miss.expected) : 0;
  return std::max(reach.of_factors, of_result) + reach.of_seeds + 1 >
         -std::log2(format_of(output.dtype).min_normal);
}

}  // namespace ulpfuzz
