// Learns how to call an API that nobody described.
#pragma once

#include "engine/learn/prober.h"
#include "engine/learn/survey.h"

namespace ulpfuzz {

struct Inference {
  // Each description is one op and its binding, for one form of call.
  std::vector<std::string> descriptions;
  // If nothing was learned, this says why the library refused the calls.
  std::string refusal;
};

// Tries the API's examples, or else guesses and repairs calls from its signatures. Then generalises the few
// accepted calls that reached the most new code.
Inference learn_api(const Surveyed& api, Prober& prober);

}  // namespace ulpfuzz
