// Entries of a known-findings file that do not do what their writer meant.
#pragma once

#include "engine/app/options.h"

namespace ulpfuzz {

// Warns of each applied entry whose op, library, device or mode does not exist, with the nearest name, and of
// each whose ceiling would have admitted any result.
void warn_of_known_entries(const Report& report, const Options& options);

}  // namespace ulpfuzz
