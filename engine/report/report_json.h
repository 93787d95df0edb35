// report.json. docs/findings.md has the format.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

std::string report_json(const Report& report);

}  // namespace ulpfuzz
