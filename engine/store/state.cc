#include "engine/store/state.h"

#include <fmt/format.h>

#include "core/base/error.h"

namespace ulpfuzz {

void require_same_targets(const std::vector<TargetInfo>& before, const std::vector<TargetInfo>& now) {
  const auto words = [](const std::vector<TargetInfo>& targets) {
    std::vector<std::string> each;
    for (const TargetInfo& target : targets)
      each.push_back(fmt::format("'{}' at {}", target.name, target.version));
    return one_line(fmt::format("{}", fmt::join(each, ", ")), 10'000);
  };
  if (before.empty() || words(before) == words(now)) return;
  throw UserError(
      fmt::format("the campaign ran on {}, and would now run on {}; give it the same libraries, or "
                  "start anew with another --out",
                  words(before), words(now)));
}

}  // namespace ulpfuzz
