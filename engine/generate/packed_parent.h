// Packs a parent into bytes. A packed corpus takes a fifth of the memory, and goes to disk as it is. Campaign
// databases hold these bytes, so the encoding changes only with the databases' format.
#pragma once

#include <string>
#include <string_view>

#include "engine/generate/mutate.h"

namespace ulpfuzz {

std::string packed(const Parent& parent);
// Throws SpecError for bytes that `packed` did not make.
Parent unpacked_parent(std::string_view bytes);

}  // namespace ulpfuzz
