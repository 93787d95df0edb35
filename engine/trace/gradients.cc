#include "engine/trace/gradients.h"

#include "engine/trace/domain.h"
#include "engine/trace/own_call.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

// The direction by a Hermitian matrix must be Hermitian too.
Input plain_seed(std::string name, DType dtype, const Shape& shape, bool is_hermitian, std::uint64_t seed) {
  Tensor values = stand_in({dtype, shape, contiguous_layout(shape), false, {}, {0.25, 1, 0.5, 1}}, seed);
  if (is_hermitian) values = made_to_meet(std::move(values), {{Constraint::Rule::kHermitian}});
  return {std::move(name), std::make_shared<const Tensor>(std::move(values))};
}

AsMade stand_in_derivative(const AsMade& forward, const std::vector<Derivative>& derivatives,
                           const Recogniser& recogniser) {
  const std::size_t which = main_output(forward.test.formula.outputs);
  const Output& output = forward.test.formula.outputs[which];
  std::vector<Input> seeds;
  Input of_result = plain_seed("", output.dtype, output.shape, false, 1);
  for (const Derivative& each : derivatives) {
    const Tensor& input = *forward.test.drawn.inputs[each.input].tensor;
    const auto& requests = forward.matches.front().requests;
    const bool is_hermitian = requests.contains(each.input) &&
                              std::ranges::count(requests.at(each.input).constraints,
                                                 Constraint::Rule::kHermitian, &Constraint::rule) > 0;
    const Input of_input = plain_seed("", input.dtype, input.shape, is_hermitian, 2 + seeds.size());
    const bool is_reverse = each.mode == Derivative::Mode::kReverse;
    seeds.push_back(is_reverse ? std::exchange(of_result, of_input) : of_input);
    seeds.back().name = std::string(is_reverse ? "grad" : "tangent") + (seeds.size() == 1 ? "" : "2");
  }
  return recogniser.derivative_of(forward, derivatives, std::move(seeds), which);
}

}  // namespace

std::vector<int> inputs_reached(const RecordedCall& call, const RecordedGradient& gradient) {
  std::vector<int> inputs;
  for (int i = 0; i < std::ssize(call.tensors); ++i) {
    if (gradient.input_gradients ? gradient.input_gradients->contains(i) : call.tensors[i].needs_gradient)
      inputs.push_back(i);
  }
  return inputs;
}

AsMade gradient_as_made(const AsMade& forward, const RecordedCall& call, const RecordedGradient& gradient,
                        int input, const Recording& recording, const Recogniser& recogniser) {
  const RecordedTensor& seed = gradient.seed;
  AsMade made = recogniser.gradient_of(
      forward, input,
      {"grad", std::make_shared<const Tensor>(values_of(seed, recording, call.tensors.size())),
       nearest_layout(seed.shape, seed.layout)},
      seed.layout, gradient.output);
  if (made.caveat.empty()) made.caveat = gradient.caveat;
  return made;
}

std::vector<AsMade> stand_in_derivatives(const AsMade& forward, const RecordedCall& call,
                                         const std::vector<Derivative::Mode>& modes,
                                         const Recogniser& recogniser) {
  if (forward.matches.empty() || call.cast_to || forward.test.op().is_random()) return {};
  const DType dtype = forward.test.formula.outputs[main_output(forward.test.formula.outputs)].dtype;
  // Tangents and second derivatives are long strings of calls, for which float16's range is too narrow.
  const bool is_gradient = modes == std::vector{Derivative::Mode::kReverse};
  if (!is_inexact(dtype) || (dtype == DType::kFloat16 && !is_gradient)) return {};
  std::vector<std::vector<Derivative>> choices = {{}};
  for (const Derivative::Mode mode : modes) {
    for (const std::vector<Derivative>& inner : std::exchange(choices, {})) {
      for (int i = 0; i < std::ssize(call.tensors); ++i) {
        if (call.tensors[i].needs_gradient) choices.emplace_back(inner).push_back({mode, i});
      }
    }
  }
  std::vector<AsMade> cases;
  for (const std::vector<Derivative>& each : choices) {
    AsMade made = stand_in_derivative(forward, each, recogniser);
    if (!made.matches.empty()) cases.push_back(std::move(made));
  }
  return cases;
}

}  // namespace ulpfuzz
