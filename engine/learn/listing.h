// Which APIs a dialect lets discovery call.
#pragma once

#include <string>

#include "engine/spec/dialect.h"

namespace ulpfuzz {

// Whether the API is on one of the lists of the dialect's [discovery].
bool is_listed(const std::string& api, const std::string& list, const Dialect& dialect);
// Whether it is in a listed namespace, and not denied.
bool may_discover(const std::string& api, const Dialect& dialect);

// Throws UserError for a file that would make this call.
[[noreturn]] void refuse_unlisted(const std::string& file, const std::string& call);

}  // namespace ulpfuzz
