// What `judge` prints: the verdict, and then the figures of each call.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

// Renders one call's verdict, with its figures on further lines.
std::string verdict_text(const CallVerdict& call);

// `folder` is empty where nothing was written.
std::string judge_text(const Results& results, const Gate& gate, const std::string& folder);

}  // namespace ulpfuzz
