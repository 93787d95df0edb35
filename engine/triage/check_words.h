// Says which property of a result does not hold, without the notation of descriptions.
#pragma once

#include <string>

#include "core/cases/test_case.h"

namespace ulpfuzz {

// Returns a phrase such as "breaks q @ r = a" or "returns l that is not triangular". A check that only the
// description's own helpers can state is named by the outputs that it reads.
std::string check_words(const TestCase& test, const Check& check);

}  // namespace ulpfuzz
