// Describes a shrunk failure in words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/generate/prepare.h"
#include "engine/triage/finding.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// Returns a phrase such as "returns inf where 2.2448064e+38 fits".
std::string symptom_text(const TestCase& test, const Verdict& verdict);

// Lists the conditions that shrinking could not remove, such as "x = 89.0" or "out is strided". The count of
// elements is called "the fewest found" only if `is_minimal`.
std::vector<std::string> trigger_words(const TestCase& test, bool is_minimal);

// The dtype to print a verdict's observed value in, and the one that shows its expected value in full.
DType observed_dtype(const TestCase& test, const Verdict& verdict);
DType expected_dtype(const TestCase& test, const Verdict& verdict);

// Whether the wrong value seems to have been read from the guards or gaps of an operand.
bool returns_filler(const TestCase& test, const Verdict& verdict);

// Returns nothing if the error is not a finite number of the output's ULPs.
std::optional<Extended> error_in_ulps(const TestCase& test, const Verdict& verdict);

// Returns the figures of the verdict's element, but for its condition number.
ElementFigures figures_of(const TestCase& test, const Verdict& verdict);

}  // namespace ulpfuzz
