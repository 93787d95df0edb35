// Measures how far a finding reaches, in the terms that a known-findings entry is compared with.
#pragma once

#include "engine/run/executor.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// Returns the largest error among the targets that have a verdict like `verdict`.
ErrorSize error_size(const TestCase& test, const Evaluation& evaluation, const Verdict& verdict);

void note_error(Finding& finding, DType dtype, const ErrorSize& size);
// Adds the dtypes and errors of another sighting of the same finding.
void widen(Finding& finding, const Finding& other);
// For a dtype that has no figures of its own, this returns the largest error of any dtype.
ErrorSize error_in(const Finding& finding, DType dtype);

// Whether an error of this many ULPs can be as large as the result itself, so that the figure says nothing.
bool is_total_loss(Extended ulps, DType dtype);

// Describes the first step's flags and strings, and each float or tensor that holds a negative number. Sizes
// and axes are left out, since equal calls spell them differently.
std::set<std::string> argument_facts(const TestCase& test);

inline bool may_be_misplaced_write(const Finding& finding) {
  const std::set<std::string>& held = finding.conditions;
  return may_be_misplaced_write(finding.symptom) && held.contains("strided") &&
         (held.contains("out") || held.contains("inplace"));
}

}  // namespace ulpfuzz
