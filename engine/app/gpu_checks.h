// The checklist of `doctor --gpu`.
#pragma once

#include <functional>
#include <string>

#include "engine/app/options.h"

namespace ulpfuzz {

struct CheckResult {
  // A note is something that campaigns can do without.
  enum class Outcome : std::uint8_t { kOk, kNote, kFailed };
  std::string name;
  Outcome outcome = Outcome::kOk;
  std::string text;
};

// Each check has workers of its own, under the usual deadline. `show` gets each result as it comes,
// and with --out, what the checks saw is saved after each in a folder of this number. Throws Unable where the
// target does not start.
void check_gpu(Options options, const std::string& target, int number,
               const std::function<void(const CheckResult&)>& show);

}  // namespace ulpfuzz
