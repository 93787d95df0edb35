// A report as JUnit XML: one case for each op, dtype and target, under the same name in every run.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// A finding at one of `failing` is a failure. A known one, or a call that the target lacks, is skipped.
std::string junit_xml(const Report& report, const std::set<Rank>& failing);

// For a run that could not be made: one case, with an error.
std::string junit_error_xml(std::string_view message);

}  // namespace ulpfuzz
