// The reproducers of a kernel's findings as tests, which its author can commit.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// Empty where no finding is above suspect.
std::string pytest_file(const Report& report);

}  // namespace ulpfuzz
