// report.html: one file that needs nothing else. page/ has its parts, which the build puts into the program.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

// `json` is the text of report.json, from which the page draws itself.
std::string page_html(const Results& results, const Gate& gate, const std::string& json);

}  // namespace ulpfuzz
