// A parent as bytes, in which form a corpus takes a fifth of the memory and goes to disk as it is. Campaign
// databases hold this form, so it changes only with their format.
#pragma once

#include <string>
#include <string_view>

#include "engine/generate/mutate.h"

namespace ulpfuzz {

std::string packed(const Parent& parent);
// Throws Mistake for bytes that `packed` did not make.
Parent unpacked_parent(std::string_view bytes);

}  // namespace ulpfuzz
