// What `judge` prints: the verdict, and then the figures of each call.
#pragma once

#include "engine/report/outcome.h"

namespace ulpfuzz {

// One call's verdict, and on further lines its figures.
std::string verdict_text(const CallVerdict& call);

// `folder` is empty where nothing was written.
std::string judge_text(const Report& report, const Gate& gate, const std::string& folder);

}  // namespace ulpfuzz
