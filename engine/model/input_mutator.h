// Draws and mutates a model's inputs, in the patterns that uniform draws never give: constant rows, repeated
// and opposite tensors, corners of the range, padding, and values of every scale.
#pragma once

#include <set>

#include "engine/model/input_space.h"

namespace ulpfuzz::model {

class InputMutator {
 public:
  explicit InputMutator(Random& random) : random_(random) {}

  // Adds a number that the model treats apart, such as a threshold or a padding token.
  void learn(double landmark);

  Input draw(const Form& form);
  // Changes one part of the input, or a few.
  void mutate(Input& input);

 private:
  Random& random_;
  std::vector<double> landmarks_;
};

}  // namespace ulpfuzz::model
