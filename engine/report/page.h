// report.html: one file that needs nothing else. page/ has its parts, which the build puts into the program.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// `json` is the report's own, which the page draws from.
std::string page_html(const Report& report, const std::set<Rank>& failing, std::string_view json);

}  // namespace ulpfuzz
