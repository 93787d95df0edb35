// report.html: one file that needs nothing else. page/ has its parts, which the build puts into the program.
#pragma once

#include "engine/report/outcome.h"

namespace ulpfuzz {

// `json` is the report's own, which the page draws from.
std::string page_html(const Report& report, const Gate& gate, std::string_view json);

}  // namespace ulpfuzz
