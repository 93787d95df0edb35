// What `judge` prints: the verdict, and then the figures of each call.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// `folder` is empty where nothing was written.
std::string judge_text(const Report& report, const std::string& folder);

}  // namespace ulpfuzz
