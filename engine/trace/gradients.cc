#include "engine/trace/gradients.h"

#include "engine/trace/own_call.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {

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

}  // namespace ulpfuzz
