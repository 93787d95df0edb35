// report.json. docs/findings.md has the format.
#pragma once

#include "engine/report/outcome.h"

namespace ulpfuzz {

// `failing` are the ranks that fail the run.
std::string report_json(const Report& report, const Gate& gate);
// As an entry of its "calls".
std::string verdict_json(const CallVerdict& call);

}  // namespace ulpfuzz
