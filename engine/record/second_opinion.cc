#include "engine/record/second_opinion.h"

#include "engine/record/nearby.h"
#include "engine/record/tensor_values.h"

namespace ulpfuzz {
namespace {

DType widest(DType dtype) {
  if (!is_inexact(dtype)) return dtype;
  return kind_of(dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64;
}

RecordedCall in_double(RecordedCall call) {
  const auto widen = [](Operand& operand) {
    if (auto* dtype = std::get_if<DType>(&operand.value)) *dtype = widest(*dtype);
  };
  RecordedStep& step = call.steps.front();
  for (Operand& each : step.step.arguments) widen(each);
  for (auto& [name, each] : step.step.keywords) widen(each);
  for (auto* tensors : {&call.tensors, &call.outputs, &step.results}) {
    for (RecordedTensor& each : *tensors) each.dtype = widest(each.dtype);
  }
  return call;
}

// The call on other values: `change` gives them for each float tensor, the incoming gradient included.
bool passes_with(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser, Examiner& examiner,
                 const std::function<Tensor(const Buffer&)>& change) {
  std::vector<SharedTensor> tensors;
  for (const Buffer& each : made.trial.call.buffers)
    tensors.push_back(is_inexact(each.tensor->dtype) ? std::make_shared<const Tensor>(change(each))
                                                     : each.tensor);
  const SharedTensor seed = tensors.empty() ? nullptr : tensors.back();
  tensors.resize(recorded.tensors.size());
  AsMade other = recogniser.recognise(recorded, tensors);
  if (const Case& drawn = made.trial.drawn; !drawn.derivatives.empty())
    other = recogniser.gradient_of(other, drawn.derivatives.front().input, {drawn.inputs.back().name, seed},
                                   made.trial.call.buffers.back().layout, made.output);
  if (other.matches.empty() || &other.trial.op() != &made.trial.op()) return false;
  return std::ranges::any_of(examiner.examine_one(other.trial).judgements,
                             [](const Judgement& each) { return each.is_judged() && !each.fails(); });
}

}  // namespace

bool description_holds(const AsMade& made, const RecordedCall& recorded, Recogniser& recogniser,
                       const Generator& generator, Examiner& examiner) {
  if (made.matches.size() != 1 || !recorded.results.empty()) return false;
  const std::optional<Trial> nearest = nearest_trial(made, generator, kLargestVaried);
  if (nearest && examiner.examine_one(*nearest).fails()) return true;
  std::uint64_t seed = 0;
  const auto plain = [&](const Buffer& each) {
    return stand_in({each.tensor->dtype, each.tensor->shape, each.layout, false, {}, {0.25, 1, 0.5, 1}},
                    ++seed);
  };
  const auto wide = [](const Buffer& each) { return converted(*each.tensor, widest(each.tensor->dtype)); };
  const RecordedCall doubled = in_double(recorded);
  return passes_with(made, recorded, recogniser, examiner, plain) ||
         (fits_in_a_worker(doubled) && passes_with(made, doubled, recogniser, examiner, wide));
}

}  // namespace ulpfuzz
