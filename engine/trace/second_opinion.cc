#include "engine/trace/second_opinion.h"

#include "engine/trace/nearby.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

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
  if (other.matches.empty() || &other.test.op() != &made.test.op()) return false;
  return std::ranges::any_of(executor.execute_one(other.test).judgements,
                             [](const Judgement& each) { return each.is_judged() && !each.fails(); });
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
  return passes_with(made, recorded, recogniser, executor, plain) ||
         (fits_in_a_worker(doubled) && passes_with(made, doubled, recogniser, executor, wide));
}

}  // namespace ulpfuzz
