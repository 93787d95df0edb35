// Reads a binding backwards: from a recorded call to the op's arguments, and to the nearest case that the
// op's own `draw` and `arg` lines can give.
//
// A formula is written for the cases that its op draws. For any other, a result that fits it is evidence, but
// one that does not may only show where the description ends.
#pragma once

#include "engine/generate/fill.h"
#include "engine/record/parameters.h"
#include "engine/spec/op.h"

namespace ulpfuzz {

enum class Nearness : std::uint8_t {
  kDrawable,
  kOtherSizes,  // Or other options.
  kOtherTypes,
};

struct Match {
  const Binding* binding = nullptr;
  // A tensor is a NodeId that numbers the forms given.
  Value::List arguments;
  Nearness nearness = Nearness::kOtherTypes;
  double distance = 0;
  // An integer was taken for a float, which may change the dtype of the result.
  bool has_converted_number = false;
  // Of the nearest case, with how it draws each of the recorded tensors.
  Choices choices;
  std::map<int, FillRequest> requests;
};

struct MatchQuestion {
  const Correspondence& pairs;
  // The dtypes and shapes of the tensors that `pairs` may name.
  const std::vector<RecordedTensor>& forms;
  // Stands for a dtype that was left out.
  std::optional<DType> result_dtype;
  const Dialect& dialect;
};

// Empty where no arguments make the binding spell this call.
std::optional<Match> match(const Binding& binding, const MatchQuestion& question);

}  // namespace ulpfuzz
