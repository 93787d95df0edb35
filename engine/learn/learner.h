// Learns how to call an API that nobody described.
#pragma once

#include "engine/learn/lab.h"
#include "engine/learn/survey.h"

namespace ulpfuzz {

struct Lesson {
  // Each is one op and its binding, for one form of call.
  std::vector<std::string> descriptions;
  // Where there is none: how the last try ended.
  std::string refusal;
};

// Tries the API's examples, or else guesses and repairs calls from its signatures. Of those accepted, it
// generalises the few that reached the most new code.
Lesson learn_api(const Surveyed& api, Lab& lab);

}  // namespace ulpfuzz
