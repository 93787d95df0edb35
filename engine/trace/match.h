// Reads a binding backwards: from a recorded call to the op's arguments, and to the nearest case that the
// op's own `draw` and `arg` lines can give.
//
// A formula is written for the cases that its op draws. For any other call, a result that fits the formula is
// probably right, but a miss may only mean that the call is outside the description's domain.
#pragma once

#include "core/spec/op.h"
#include "engine/generate/fill.h"
#include "engine/trace/parameters.h"

namespace ulpfuzz {

enum class Nearness : std::uint8_t {
  kDrawable,
  kOtherSizes,   // The call has sizes or options that the op cannot draw.
  kOtherWidths,  // Its dtypes are of the kinds that the op draws, such as a float, but narrower or wider.
  kOtherTypes,
};

struct Match {
  const Binding* binding = nullptr;
  // A tensor is a NodeId that indexes MatchQuestion::forms.
  Value::List arguments;
  Nearness nearness = Nearness::kOtherTypes;
  double distance = 0;
  // An integer was taken for a float, which may change the dtype of the result.
  bool has_converted_number = false;
  // The choices of the nearest drawable case, and how that case fills each of the recorded tensors.
  Choices choices;
  std::map<int, FillRequest> requests;
};

struct MatchQuestion {
  const Correspondence& pairs;
  // The dtypes and shapes of the tensors that `pairs` may name.
  const std::vector<RecordedTensor>& forms;
  // Used for a dtype argument that the call left out.
  std::optional<DType> result_dtype;
  const Dialect& dialect;
};

// Returns nothing if no arguments of the op make the binding produce this call.
std::optional<Match> match(const Binding& binding, const MatchQuestion& question);

}  // namespace ulpfuzz
