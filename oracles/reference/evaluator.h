// The walk over the graph, for either number type. Only evaluate_wide.cc and evaluate_precise.cc include it.
#pragma once

#include <cstdlib>

#include "core/base/time_limit.h"
#include "oracles/reference/along_axes.h"
#include "oracles/reference/elementwise.h"
#include "oracles/reference/evaluate.h"
#include "oracles/reference/linear_algebra.h"
#include "oracles/reference/movement.h"
#include "oracles/reference/step_arithmetic.h"
#include "tolerance/cuda_math.h"
#include "tolerance/fast_convolution.h"

namespace ulpfuzz {

std::vector<Array<Extended>> evaluate_precisely(const EvaluationContext& evaluation,
                                                const std::vector<NodeId>& roots);

// Widens the bound of each subnormal element, or subnormal complex part, to admit zero.
template <class Real>
Array<Real> maybe_flushed(Array<Real> array, const Format& format) {
  for (Bounded<Real>& element : *array.storage) {
    const auto lost = [&](Extended part) {
      return std::fabs(part) < format.min_normal ? std::fabs(part) : 0;
    };
    element.error = larger(element.error, both(lost(element.number().re) + lost(element.number().im)));
  }
  return array;
}

template <class Real>
Array<Real> array_of(const Tensor& tensor, Budget& budget) {
  const bool is_constant = tensor.count() > 1 && is_uniform(tensor);
  Array<Real> array = budget.reserve<Real>(is_constant ? Shape{} : tensor.shape);
  const std::int64_t count = element_count(array.shape);
  for (std::int64_t i = 0; i < count; ++i) array.append([&] { return exactly<Real>(tensor.at(i)); });
  if (is_constant) return array.broadcast(tensor.shape);
  return array;
}

// A runtime's conversion to its inference precision need not round to the nearest number.
template <class Real>
Bounded<Real> lowered(Bounded<Real> x, const Format& format) {
  const Extended value = x.number().re;
  if (!std::isfinite(value) || round_to(format, value) == value) return x;
  x.error = larger(x.error, both(std::min(ulp(format, x.size()), x.size() + format.min_subnormal)));
  x.flags |= x.size() > format.max ? kUnspecified : kRounded;
  return x;
}

// Widens an input's bounds for what the target may do to its values as it reads them.
template <class Real>
Array<Real> as_read(Array<Real> array, DType dtype, const Profile& profile) {
  if (!is_inexact(dtype)) return array;
  if (profile.input_blur > 0) {
    for (Bounded<Real>& element : *array.storage) {
      if (is_finite(element.number())) element.error = both(profile.input_blur * element.size());
    }
  }
  if (const DType held = profile.held_as(dtype); held != dtype) {
    for (Bounded<Real>& element : *array.storage) element = lowered(element, format_of(held));
  }
  const Format& format = format_of(profile.accumulator_of(dtype));
  if (profile.flushing_in(format).inputs) return maybe_flushed(std::move(array), format);
  return array;
}

template <class Real>
Array<Real> source(const Node& node, const StepArithmetic& precision, const EvaluationContext& evaluation) {
  if (node.primitive == Primitive::kInput) {
    const Tensor& input = *evaluation.inputs.at(node.attribute(0));
    return as_read(array_of<Real>(input, evaluation.budget), input.dtype, evaluation.profile);
  }
  if (node.primitive == Primitive::kObserved) {
    if (evaluation.observed == nullptr) std::abort();
    return array_of<Real>(evaluation.observed->at(node.attribute(0)), evaluation.budget);
  }
  Array<Real> array = evaluation.budget.allocate<Real>(node.shape);
  if (node.primitive == Primitive::kIota) {
    for (std::int64_t i = 0; i < node.shape[0]; ++i) array[i].re = Real(node.constant + i);
  } else if (node.primitive == Primitive::kPi) {
    array[0] = {4 * real_function<Real>(Primitive::kAtan, 1), 0, precision.roundings(1, 2), kRounded};
  } else {
    array[0] = exactly<Real>({node.constant});
    if (node.kind == Kind::kReal) array[0] = converted(array[0], precision.accumulator);
    if (const DType held = precision.profile.held_as(precision.dtype);
        node.kind == Kind::kReal && held != precision.dtype)
      array[0] = lowered(array[0], format_of(held));
  }
  return array;
}

template <class Real>
Array<Real> with_cuda_error(const Array<Real>& result, const Operation<Real>& operation,
                            Error (*error_at)(Extended, const Format&)) {
  const std::vector<Array<Real>> operands = {result, operation.operands.front()};
  return map_elements<2>(
      Operation<Real>{operation.node, operands, operation.precision, false, operation.budget},
      [&](Bounded<Real> value, const Bounded<Real>& x) {
        value.error += error_at(x.number().re, operation.precision.accumulator);
        return value;
      });
}

// The bound of a later call must allow for the norm-wise error of a fast convolution.
template <class Real>
void add_fast_convolution_error(Array<Real>& result, DType dtype, const Profile& profile) {
  ResultExtent extent;
  for (const Bounded<Real>& element : *result.storage) extent.take(element.number());
  const Error error = both(extent.fast_convolution_error(dtype, profile));
  for (Bounded<Real>& element : *result.storage) {
    if (is_finite(element.number())) element.error += error;
  }
}

template <class Real>
Array<Real> compute(const Node& node, const std::vector<Array<Real>>& operands,
                    const EvaluationContext& evaluation) {
  const StepArithmetic precision = precision_of(node, evaluation.profile);
  const bool is_complex = std::any_of(node.operands.begin(), node.operands.end(),
                                      [&](NodeId id) { return evaluation.graph[id].kind == Kind::kComplex; });
  const Operation<Real> operation{node, operands, precision, is_complex, evaluation.budget};
  switch (primitive_signature(node.primitive).group) {
    case Group::kSource:
      return source<Real>(node, precision, evaluation);
    case Group::kMovement:
      return movement(operation);
    case Group::kLinearAlgebra:
      return linear_algebra(operation);
    default:
      break;
  }
  Array<Real> result = primitive_signature(node.primitive).group == Group::kAlongAxes
                           ? along_axes(operation)
                           : elementwise(operation);
  if (precision.profile.uses_cuda_math &&
      (node.primitive == Primitive::kJ0 || node.primitive == Primitive::kJ1))
    result = with_cuda_error(result, operation, cuda_bessel_error);
  if (precision.profile.uses_cuda_math && node.primitive == Primitive::kLgamma)
    result = with_cuda_error(result, operation, cuda_lgamma_error);
  if (precision.profile.overflows) {
    for (Bounded<Real>& element : *result.storage) {
      if (element.im == 0 && (element.flags & kRounded) != 0 &&
          element.size() + element.error.hard > precision.accumulator.max)
        element = overflowed(element);
    }
  }
  if (precision.flushes()) return maybe_flushed(std::move(result), precision.accumulator);
  return result;
}

// Frees each array after its last use, so that memory follows the graph's width and not its length.
template <class Real>
std::vector<Array<Real>> evaluate_in(const EvaluationContext& evaluation, const std::vector<NodeId>& roots) {
  const Graph& graph = evaluation.graph;
  const std::vector<bool> needed = graph.needed_by(roots);
  std::vector<int> last_use(needed.size());
  for (int i = 0; i < graph.size(); ++i) {
    if (!needed[i]) continue;
    for (const NodeId operand : graph[{i}].operands) last_use[operand.index] = i;
  }
  for (const NodeId root : roots) last_use[root.index] = graph.size();

  std::vector<Array<Real>> arrays(needed.size());
  std::vector<Array<Real>> operands;
  for (int i = 0; i < graph.size(); ++i) {
    if (!needed[i]) continue;
    keep_time_limit();
    const Node& node = graph[{i}];
    for (auto each = node.operands.begin(); each != node.operands.end(); ++each) {
      const auto is_same = [&](NodeId other) { return other.index == each->index; };
      if (last_use[each->index] == i && std::none_of(each + 1, node.operands.end(), is_same)) {
        operands.push_back(std::move(arrays[each->index]));
      } else {
        operands.push_back(arrays[each->index]);
      }
    }
    arrays[i] = compute(node, operands, evaluation);
    if (node.primitive == Primitive::kHandedOn && evaluation.profile.has_fast_convolutions &&
        graph.is_convolved(node.operands.front()))
      add_fast_convolution_error(arrays[i], static_cast<DType>(node.attribute(0)), evaluation.profile);
    operands.clear();
  }
  std::vector<Array<Real>> results;
  results.reserve(roots.size());
  for (const NodeId root : roots) results.push_back(arrays[root.index]);
  return results;
}

}  // namespace ulpfuzz
