#include "engine/learn/listing.h"

#include <fnmatch.h>

#include <algorithm>

namespace ulpfuzz {

bool is_listed(const std::string& api, const std::string& list, const Dialect& dialect) {
  const auto globs = dialect.discovery.find(list);
  return globs != dialect.discovery.end() && std::ranges::any_of(globs->second, [&](const std::string& glob) {
           return fnmatch(glob.c_str(), api.c_str(), 0) == 0;
         });
}

bool may_discover(const std::string& api, const Dialect& dialect) {
  return is_listed(api.substr(0, api.rfind('.')), "namespaces", dialect) &&
         !is_listed(api, "denied", dialect);
}

}  // namespace ulpfuzz
