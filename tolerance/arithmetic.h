// Builds a profile from the precision flags that a worker reports, such as "tf32".
#pragma once

#include <string>
#include <vector>

#include "tolerance/profile.h"

namespace ulpfuzz {

// Ignores flags that change no bound, such as "fma".
Profile profile_with(const std::vector<std::string>& words);

}  // namespace ulpfuzz
