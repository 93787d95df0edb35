// Runs the checklist of `doctor --gpu`.
#pragma once

#include <functional>
#include <string>

#include "engine/cli/libraries.h"

namespace ulpfuzz {

struct CheckResult {
  // A note is something that campaigns can do without.
  enum class Status : std::uint8_t { kOk, kNote, kFailed };
  std::string name;
  Status status = Status::kOk;
  std::string text;
};

// Each check has workers of its own, under the usual deadline. `show` gets each result as it comes, and what
// the checks saw is saved in `folder` after each. The library has one target, and this adds another with the
// modes that its dialect lists as shortcuts. Throws EnvironmentError where a target does not start.
void check_gpu(const Library& library, const std::filesystem::path& folder,
               const std::function<void(const CheckResult&)>& show);

}  // namespace ulpfuzz
