// How far a finding reaches, in the terms that a known-findings entry is held against.
#pragma once

#include "engine/search/examiner.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// On the target that errs most, of those that have a verdict like this one.
ErrorSize error_size(const Trial& trial, const Exam& exam, const Verdict& verdict);

void note_error(Finding& finding, DType dtype, const ErrorSize& size);
// Adds the dtypes and errors of another sighting of the same finding.
void widen(Finding& finding, const Finding& other);
// For a dtype that has no figures of its own, this is the largest of any dtype.
ErrorSize error_in(const Finding& finding, DType dtype);

// Whether an error of this many ULPs can be as large as the result, and so says nothing of how wrong that is.
bool is_total_loss(Wide ulps, DType dtype);

// Of the first step: each float or tensor that holds a negative number, and each flag or string. Sizes and
// axes are left out, since equal calls spell them differently.
std::set<std::string> argument_facts(const Trial& trial);

}  // namespace ulpfuzz
