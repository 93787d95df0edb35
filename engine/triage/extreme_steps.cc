#include "engine/triage/extreme_steps.h"

#include <algorithm>

#include "oracles/reference/crop.h"
#include "oracles/reference_values.h"

namespace ulpfuzz {
namespace {

// So many terms overflow float16 only if one is over 2,047, and so many factors only if one is over 15.
constexpr Extended kFewTerms = 32;
constexpr Extended kFewFactors = 4;
// The shrinker asks about every candidate, and this much work takes a few hundredths of a second.
constexpr Extended kMostWorkOfSteps = 500'000;

bool is_among(Primitive primitive, std::initializer_list<Primitive> primitives) {
  return std::ranges::count(primitives, primitive) > 0;
}

// A formula that is cropped to a box of its result, with the true values of every node.
struct Steps {
  Graph graph;
  std::vector<Array<Extended>> values;
};

std::optional<Steps> steps_of(const TestCase& test, NodeId root, const Box& box, const Profile& profile) {
  const Graph& graph = test.formula.graph;
  if (graph.uses_any({root}, {Primitive::kObserved})) return std::nullopt;
  Crop part = crop({graph, {root}}, box);
  if (part.graph.work_for(part.roots.front()) > kMostWorkOfSteps) return std::nullopt;
  const std::vector<SharedTensor> whole = test.drawn.tensors();
  std::vector<SharedTensor> inputs;
  inputs.reserve(part.sources.size());
  for (const auto& [id, needed] : part.sources)
    inputs.push_back(std::make_shared<const Tensor>(cropped(*whole.at(graph[id].attribute(0)), needed)));
  std::vector<NodeId> nodes(part.graph.size());
  for (int i = 0; i < part.graph.size(); ++i) nodes[i] = {i};
  Budget budget;
  auto values = evaluate({part.graph, inputs, nullptr, profile, budget}, nodes, Precision::kExtended);
  return values ? std::optional(Steps{std::move(part.graph), std::move(*values)}) : std::nullopt;
}

struct Sizes {
  // These two are of the finite elements that are not zero.
  Extended largest = 0;
  Extended smallest = kInfinity;
  bool has_infinity = false;
};

Sizes sizes_of(const Array<Extended>& array) {
  Sizes sizes;
  walk(array.shape, array.strides, array.offset, [&](std::int64_t position) {
    const Extended size = array[position].size();
    sizes.has_infinity = sizes.has_infinity || std::isinf(size);
    if (size == 0 || !std::isfinite(size)) return;
    sizes.largest = std::max(sizes.largest, size);
    sizes.smallest = std::min(sizes.smallest, size);
  });
  return sizes;
}

// Says how large one step may become in a library that keeps every step in the dtype.
struct StepReach {
  Sizes sizes;
  // The largest value that a few of the step's terms or factors give, in any order.
  Extended of_few = 0;
  // The step is as large as it is only because it counts or adds many terms.
  bool is_of_many = false;
  // The step only moves or converts an input.
  bool is_input = false;
};

class OverflowSearch {
 public:
  OverflowSearch(const Steps& steps, DType dtype, const Profile& profile)
      : steps_(steps), dtype_(dtype), profile_(profile) {}

  // In a chain, only the steps that are held to the dtype count.
  bool finds_one(bool is_chain) {
    for (int i = 0; i < steps_.graph.size(); ++i) {
      const Node& node = steps_.graph[{i}];
      reaches_.push_back(reach_of(node, sizes_of(steps_.values[i])));
      if ((!is_chain || node.precision == dtype_) && is_first_to_overflow(node, reaches_.back())) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] const StepReach& operand(const Node& node, std::size_t which) const {
    return reaches_[node.operands[which].index];
  }

  // An exponential leaves float16 at an argument of 12, which is not extreme, so only arithmetic counts.
  [[nodiscard]] bool is_first_to_overflow(const Node& node, const StepReach& reach) const {
    using enum Primitive;
    const Format& format = format_of(dtype_);
    const auto is_plain = [&](NodeId id) {
      return !reaches_[id.index].is_of_many && reaches_[id.index].sizes.largest <= -format.lowest;
    };
    const bool is_arithmetic =
        is_among(node.primitive, {kAdd, kSub, kNeg, kAbs, kMul}) ||
        is_among(node.primitive, {kSum, kDot, kDotOnto, kCumsum, kScatterAdd, kProd, kCumprod}) ||
        (is_inexact(dtype_) && is_among(node.primitive, {kDiv, kPow, kHypot}));
    // A float formula computes its indices in integers.
    const bool is_index = is_inexact(dtype_) && node.kind <= Kind::kInteger;
    return is_arithmetic && !is_index && reach.of_few > format.max &&
           std::ranges::all_of(node.operands, is_plain);
  }

  [[nodiscard]] StepReach reach_of(const Node& node, const Sizes& sizes) const {
    using enum Primitive;
    StepReach reach{sizes, sizes.largest, node.primitive == kIota && sizes.largest > kFewTerms,
                    node.primitive == kInput};
    // A mean or a root of many terms is again as small as one of them.
    for (const NodeId id : node.operands) {
      const StepReach& each = reaches_[id.index];
      reach.is_of_many = reach.is_of_many || (each.is_of_many && 2 * sizes.largest >= each.sizes.largest);
    }
    if (is_among(node.primitive, {kReshape, kPermute, kBroadcast, kSlice, kCast})) {
      reach.is_input = operand(node, 0).is_input;
      reach.of_few = operand(node, 0).of_few;
    }
    if (node.primitive == kMul) reach.of_few = product_in_any_order(node);
    // A library may multiply by the reciprocal. A tiny divisor that the formula brings is no extreme input.
    if (node.primitive == kDiv && operand(node, 1).is_input)
      reach.of_few = std::max(reach.of_few, 1 / operand(node, 1).sizes.smallest);
    if (is_among(node.primitive, {kSum, kCumsum, kDot, kDotOnto, kScatterAdd})) reach_by_terms(node, reach);
    if (is_among(node.primitive, {kProd, kCumprod})) {
      reach.of_few = std::min(on_magnitudes(node, 1), std::pow(operand(node, 0).sizes.largest, kFewFactors));
    }
    return reach;
  }

  // A factor under 1 may come last, when the others have already overflowed.
  [[nodiscard]] Extended product_in_any_order(const Node& node) const {
    return std::max(1.0L, operand(node, 0).of_few) * std::max(1.0L, operand(node, 1).of_few);
  }

  // Returns how many terms each sum of the step has, along its axes.
  [[nodiscard]] Extended terms_of(const Node& node) const {
    Extended terms = 1;
    for (const std::int64_t axis : node.attributes.front()) {
      std::int64_t longest = 1;
      for (const NodeId id : node.operands) {
        const Shape& shape = steps_.graph[id].shape;
        const std::int64_t own = axis - (std::ssize(node.shape) - std::ssize(shape));
        if (own >= 0) longest = std::max(longest, shape[own]);
      }
      terms *= static_cast<Extended>(longest);
    }
    return terms;
  }

  void reach_by_terms(const Node& node, StepReach& reach) const {
    const bool has_products = is_among(node.primitive, {Primitive::kDot, Primitive::kDotOnto});
    Extended term = operand(node, 0).sizes.largest * (has_products ? operand(node, 1).sizes.largest : 1);
    Extended of_factors = has_products ? product_in_any_order(node) : operand(node, 0).of_few;
    // A small factor may also come after the sum.
    if (of_factors > std::max(1.0L, term) && terms_of(node) <= kFewFactors) of_factors *= terms_of(node);
    if (node.operands.size() == 3) term = std::max(term, operand(node, 2).sizes.largest);
    const Extended total = on_magnitudes(node, 0);
    reach.of_few = std::max(of_factors, std::min(total, kFewTerms * term));
    reach.is_of_many = reach.is_of_many || total > kFewTerms * term;
  }

  // Applies the step to its operands' magnitudes, raised to `least`. No partial result in any order is
  // larger.
  [[nodiscard]] Extended on_magnitudes(const Node& node, Extended least) const {
    std::vector<Array<Extended>> operands;
    for (const NodeId id : node.operands) {
      Array<Extended>& array = operands.emplace_back(steps_.values[id.index]);
      if (node.primitive == Primitive::kScatterAdd && operands.size() == 2) continue;
      array.storage = std::make_shared<std::vector<Bounded<Extended>>>(*array.storage);
      for (Bounded<Extended>& element : *array.storage)
        element = exactly<Extended>({std::max(least, element.size())});
    }
    Budget budget;
    return sizes_of(evaluate_step(steps_.graph, node, operands, profile_, budget)).largest;
  }

  const Steps& steps_;
  DType dtype_;
  const Profile& profile_;
  std::vector<StepReach> reaches_;
};

// The shrinker also asks about a verdict on another case, whose index may lie outside this output.
const Output* output_of_miss(const TestCase& test, const Verdict& verdict) {
  if (verdict.outcome != Outcome::kFail || !is_wrong_element(verdict.symptom)) return nullptr;
  const Output& output = test.formula.outputs[verdict.subject];
  return output.reference && element_count(output.shape) > 0 ? &output : nullptr;
}

Index place_in(const Output& output, const Verdict& verdict) {
  return unflatten(wrapped_position(verdict.index, output.shape), output.shape);
}

// Whether `other`, a value of the formula under some loss of range, accounts for the error.
bool accounts_for(const std::optional<Bounded<Extended>>& other, const Verdict& verdict) {
  constexpr Extended kTimesNearer = 16;
  if (!other) return false;
  const auto distance_to = [&](Number value) {
    return magnitude({verdict.observed.re - value.re, verdict.observed.im - value.im});
  };
  return identical(other->number(), verdict.observed) ||
         kTimesNearer * distance_to(other->number()) < distance_to(verdict.expected);
}

// An overflow gives infinity or NaN, or zero as a divisor, or whatever the later steps make of those.
bool may_come_of_half_overflow(const TestCase& test, const Output& output, NodeId formula,
                               const Verdict& verdict, Profile profile) {
  if (!is_finite(verdict.observed) || magnitude(verdict.observed) == 0) return true;
  profile.narrow_accumulator = DType::kFloat16;
  profile.overflows = true;
  return accounts_for(
      ReferenceValues(test, Precision::kExtended).at(formula, place_in(output, verdict), profile), verdict);
}

// Returns what a library that converts a number to `dtype` makes of it. An integer wraps around.
Number as_held_by(DType dtype, Number value) {
  if (is_inexact(dtype)) return convert(dtype, value);
  const Format& format = format_of(dtype);
  const Extended span = format.max - format.lowest + 1;
  return {value.re - span * std::floor((value.re - format.lowest) / span)};
}

// Only an integer outside the range counts, and a float that becomes zero or infinite.
bool is_lost_in(DType dtype, Number value) {
  const Extended held = magnitude(as_held_by(dtype, value));
  if (is_inexact(dtype)) return is_finite(value) && magnitude(value) > 0 && (held == 0 || std::isinf(held));
  return as_held_by(dtype, value).re != value.re;
}

// Returns the case with each lost number and 0-d input converted to `dtype`, or nothing if none is lost.
std::optional<TestCase> with_scalars_held_by(DType dtype, TestCase test) {
  bool has_changed = false;
  for (Input& input : test.drawn.inputs) {
    Tensor scalar = input.tensor->shape.empty() ? *input.tensor : Tensor{};
    if (!input.tensor->shape.empty() || kind_of(scalar.dtype) != kind_of(dtype) ||
        !is_lost_in(dtype, scalar.at(0)))
      continue;
    scalar.set(0, as_held_by(dtype, scalar.at(0)));
    input.tensor = std::make_shared<const Tensor>(std::move(scalar));
    has_changed = true;
  }
  Graph graph;
  for (int i = 0; i < test.formula.graph.size(); ++i) {
    Node node = test.formula.graph[{i}];
    const auto is_passed = [&](const Value& each) {
      return each.is_number() && each.number() == node.constant;
    };
    if (node.primitive == Primitive::kConstant && node.kind == kind_of(dtype) &&
        is_lost_in(dtype, {node.constant}) &&
        std::ranges::any_of(test.drawn.steps.front().arguments, is_passed)) {
      node.constant = as_held_by(dtype, {node.constant}).re;
      has_changed = true;
    }
    graph.add(std::move(node));
  }
  test.formula.graph = std::move(graph);
  return has_changed ? std::optional(std::move(test)) : std::nullopt;
}

bool has_pole(const Steps& steps) {
  std::vector<bool> has_infinity;
  for (int i = 0; i < steps.graph.size(); ++i) {
    const auto& operands = steps.graph[{i}].operands;
    has_infinity.push_back(sizes_of(steps.values[i]).has_infinity);
    if (has_infinity.back() && !operands.empty() &&
        std::ranges::none_of(operands, [&](NodeId id) { return has_infinity[id.index]; }))
      return true;
  }
  return false;
}

}  // namespace

bool overflows_in_few_terms(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  const Output* output = output_of_miss(test, verdict);
  if (output == nullptr) return false;
  // bfloat16 has the range of its accumulator, and a narrower integer has a wider one to be computed in.
  const bool is_half = output->dtype == DType::kFloat16;
  if (!is_half && test.drawn.dtype() != DType::kInt64) return false;
  // A result in the top binade overflows by a step that is only a little larger.
  if (is_half && std::isinf(verdict.observed.re) &&
      2 * magnitude(verdict.expected) > format_of(output->dtype).max)
    return true;
  const auto overflows_in = [&](NodeId formula) {
    const std::optional<Steps> steps =
        steps_of(test, formula, element_box(place_in(*output, verdict)), profile);
    return steps &&
           OverflowSearch(*steps, is_half ? DType::kFloat16 : DType::kInt64, profile)
               .finds_one(test.formula.step_outputs.size() > 1) &&
           (!is_half || may_come_of_half_overflow(test, *output, formula, verdict, profile));
  };
  try {
    return overflows_in(output->reference) ||
           std::ranges::any_of(output->accepted, overflows_in, &Accepted::reference);
  } catch (const TooCostly&) {
    return false;
  }
}

bool loses_scalar(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  const Output* output = output_of_miss(test, verdict);
  if (output == nullptr || !test.formula.graph.is_pointwise(output->reference)) return false;
  // The dtype of a tensor with axes prevails over that of a 0-d one.
  const std::vector<Input>& inputs = test.drawn.inputs;
  const auto with_axes =
      std::ranges::find_if(inputs, [](const Input& each) { return !each.tensor->shape.empty(); });
  const DType dtype = with_axes == inputs.end() ? test.drawn.dtype() : with_axes->tensor->dtype;
  if (dtype == DType::kBool || is_quantized(dtype)) return false;
  const std::optional<TestCase> converted = with_scalars_held_by(dtype, test);
  if (!converted) return false;
  const auto other = ReferenceValues(*converted, Precision::kExtended)
                         .at(output->reference, place_in(*output, verdict), profile);
  return accounts_for(other, verdict);
}

bool is_derivative_at_pole(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  const Output* output = output_of_miss(test, verdict);
  if (output == nullptr || test.drawn.derivatives.empty() || is_finite(verdict.observed)) return false;
  const std::vector<Output>& outputs = test.formula.step_outputs.back();
  const Output& function = outputs[main_output(outputs)];
  if (!function.reference || element_count(function.shape) == 0) return false;
  const bool is_local =
      function.shape == output->shape && test.formula.graph.is_pointwise(function.reference);
  const std::optional<Steps> steps =
      steps_of(test, function.reference,
               is_local ? element_box(place_in(*output, verdict)) : whole_box(function.shape), profile);
  return steps && has_pole(*steps);
}

}  // namespace ulpfuzz
