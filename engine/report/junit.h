// A report as JUnit XML: one case for each op, dtype and target, under the same name in every run.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

// A finding that fails the run is a failure, and a gap is an error. A known finding, an allowed gap, and an
// op with no judged call are skipped.
std::string junit_xml(const Results& results, const Gate& gate);

// Renders a run that could not be made as one case with an error.
std::string junit_error_xml(std::string_view message);

}  // namespace ulpfuzz
