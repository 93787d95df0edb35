// The ways in which a target's arithmetic may depart from plain IEEE operations, as its worker names them.
#pragma once

#include <string>
#include <vector>

#include "tolerance/profile.h"

namespace ulpfuzz {

// A word that changes no bound, such as "fma", is passed over.
Profile profile_with(const std::vector<std::string>& words);

}  // namespace ulpfuzz
