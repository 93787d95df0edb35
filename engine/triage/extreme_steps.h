// Recognises a wrong element whose inputs and result are ordinary, but whose formula has an extreme step.
// Libraries promise little there, so such a failure is an edge.
#pragma once

#include "core/cases/test_case.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// Whether the failure is explained by a term, or a sum of a few, that leaves the range of float16 or int64.
// An overflow that takes many moderate values does not count, and nor does one in a formula that is too
// costly to compute.
bool overflows_in_few_terms(const TestCase& test, const Verdict& verdict, const Profile& profile);

// Whether the failure is what an elementwise formula gives once a number, or a 0-d input, is converted to a
// tensor's dtype that cannot hold it, as -1 becomes 255 beside uint8.
bool loses_scalar(const TestCase& test, const Verdict& verdict, const Profile& profile);

// Whether the failure is a derivative that is not finite, where a step of the function's formula is at a
// pole. That holds even if a special case keeps the function's value finite, as in 0 * log(0).
bool is_derivative_at_pole(const TestCase& test, const Verdict& verdict, const Profile& profile);

}  // namespace ulpfuzz
