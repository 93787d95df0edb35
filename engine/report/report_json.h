// report.json. docs/findings.md has the format.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

std::string report_json(const Report& report);
// As an entry of its "calls".
std::string verdict_json(const CallVerdict& call);

}  // namespace ulpfuzz
