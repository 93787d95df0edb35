// Renders report.json. docs/findings.md has the format.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

std::string report_json(const Results& results, const Gate& gate);
// Renders one entry of the report's "calls".
std::string verdict_json(const CallVerdict& call);

}  // namespace ulpfuzz
