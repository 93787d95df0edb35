// Which APIs a dialect lets discovery call.
#pragma once

#include <string>

#include "core/spec/dialect.h"

namespace ulpfuzz {

// Whether the API is on one of the lists of the dialect's [discovery].
bool is_listed(const std::string& api, const std::string& list, const Dialect& dialect);
// Whether the API is in a listed namespace, and not denied.
bool may_discover(const std::string& api, const Dialect& dialect);

// Throws the UserError that says that `file` may not make `call`.
[[noreturn]] void refuse_unlisted(const std::string& file, const std::string& call);

}  // namespace ulpfuzz
