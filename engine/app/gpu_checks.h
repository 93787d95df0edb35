// The checklist of `doctor --gpu`.
#pragma once

#include <string>
#include <vector>

#include "engine/app/options.h"

namespace ulpfuzz {

struct CheckResult {
  // A note is something that campaigns can do without.
  enum class Outcome : std::uint8_t { kOk, kNote, kFailed };
  std::string name;
  Outcome outcome = Outcome::kOk;
  std::string text;
};

// Each check has workers of its own, under the usual deadline. With --out, what they saw is saved in a folder
// of this number. Throws Unable where the target does not start.
std::vector<CheckResult> check_gpu(Options options, const std::string& target, int number);

}  // namespace ulpfuzz
