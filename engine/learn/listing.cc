#include "engine/learn/listing.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/glob.h"

namespace ulpfuzz {

bool is_listed(const std::string& api, const std::string& list, const Dialect& dialect) {
  const auto globs = dialect.discovery.find(list);
  return globs != dialect.discovery.end() && matches_any_glob(globs->second, api);
}

bool may_discover(const std::string& api, const Dialect& dialect) {
  return is_listed(api.substr(0, api.rfind('.')), "namespaces", dialect) &&
         !is_listed(api, "denied", dialect);
}

void refuse_unlisted(const std::string& file, const std::string& call) {
  throw UserError(fmt::format(
      "{} calls {}, which discovery does not list and which may touch files or run code; remove it, or read "
      "its reproducer and run that",
      one_line(file), one_line(call)));
}

}  // namespace ulpfuzz
