#include "engine/trace/second_opinion.h"

#include <cmath>

#include "engine/trace/nearby.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

// This is far more than a rounding, and too little to reach another of an option's special values.
constexpr double kOptionShift = 0x1p-5;

DType widest(DType dtype) {
  if (!is_inexact(dtype)) return dtype;
  return kind_of(dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64;
}

RecordedCall in_double(RecordedCall call) {
  const auto widen = [](Argument& argument) {
    if (auto* dtype = std::get_if<DType>(&argument.value)) *dtype = widest(*dtype);
  };
  RecordedStep& step = call.steps.front();
  for (Argument& each : step.step.arguments) widen(each);
  for (auto& [name, each] : step.step.keywords) widen(each);
  for (auto* tensors : {&call.tensors, &call.outputs, &step.results}) {
    for (RecordedTensor& each : *tensors) each.dtype = widest(each.dtype);
  }
  return call;
}

// Lists the call with one real option changed a little, for each such option and direction.
std::vector<RecordedCall> with_shifted_options(RecordedCall call) {
  std::vector<RecordedCall> calls;
  const auto shift = [&](Argument& argument) {
    double* option = std::get_if<double>(&argument.value);
    if (option == nullptr || !std::isnormal(*option) || std::fabs(*option) == 1) return;
    const double given = *option;
    for (const double share : {kOptionShift, -kOptionShift}) {
      *option = given * (1 + share);
      calls.push_back(call);
    }
    *option = given;
  };
  for (Argument& each : call.steps.front().step.arguments) shift(each);
  for (auto& [name, each] : call.steps.front().step.keywords) shift(each);
  return calls;
}

bool passes(const TestCase& test, Executor& executor) {
  return std::ranges::any_of(executor.execute_one(test).judgements,
                             [](const Judgement& each) { return each.is_judged() && !each.fails(); });
}

bool passes_when_contiguous(TestCase test, Executor& executor) {
  bool is_changed = false;
  for (Operand& each : test.program.operands) {
    if (each.storage) return false;
    const Layout plain = contiguous_layout(each.tensor->shape);
    is_changed = std::exchange(each.layout, plain) != plain || is_changed;
  }
  return is_changed && passes(test, executor);
}

// Reruns the call with the values that `change` gives for each float tensor, the incoming gradient included.
bool passes_with(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser, Executor& executor,
                 const std::function<Tensor(const Operand&)>& change) {
  std::vector<SharedTensor> tensors;
  for (const Operand& each : made.test.program.operands)
    tensors.push_back(is_inexact(each.tensor->dtype) ? std::make_shared<const Tensor>(change(each))
                                                     : each.tensor);
  const Case& drawn = made.test.drawn;
  std::vector<Input> seeds;
  for (const Derivative& each : drawn.derivatives)
    seeds.push_back({drawn.inputs[each.seed].name, tensors[each.seed]});
  tensors.resize(recorded.tensors.size());
  AsMade other = recogniser.recognise(recorded, tensors);
  if (!seeds.empty()) {
    other = recogniser.derivative_of(other, drawn.derivatives, std::move(seeds), made.output);
    if (!other.matches.empty())
      other.test.program.operands.back().layout = made.test.program.operands.back().layout;
  }
  return !other.matches.empty() && &other.test.op() == &made.test.op() && passes(other.test, executor);
}

}  // namespace

bool description_holds(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser,
                       const Generator& generator, Executor& executor) {
  if (made.matches.size() != 1 || !recorded.results.empty()) return false;
  const std::optional<TestCase> nearest = nearest_case(made, generator, kLargestUnrepeated);
  if (nearest && executor.execute_one(*nearest).fails()) return true;
  std::uint64_t seed = 0;
  const auto plain = [&](const Operand& each) {
    return stand_in({each.tensor->dtype, each.tensor->shape, each.layout, false, {}, {0.25, 1, 0.5, 1}},
                    ++seed);
  };
  const auto wide = [](const Operand& each) { return converted(*each.tensor, widest(each.tensor->dtype)); };
  const RecordedCall doubled = in_double(recorded);
  const auto passes_on_own_values = [&](const RecordedCall& call) {
    return passes_with(made, call, recogniser, executor, [](const Operand& each) { return *each.tensor; });
  };
  return passes_with(made, recorded, recogniser, executor, plain) ||
         (fits_in_a_worker(doubled) && passes_with(made, doubled, recogniser, executor, wide)) ||
         passes_when_contiguous(made.test, executor) ||
         std::ranges::any_of(with_shifted_options(recorded), passes_on_own_values);
}

}  // namespace ulpfuzz
