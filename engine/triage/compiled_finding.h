// Makes the finding for a compiled call that fails, in a script or in a generated program.
#pragma once

#include "engine/triage/finding.h"
#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

// Whether two failures may have one cause. One wrong step can give a number, an infinity or NaN.
bool is_like(const CompiledVerdict& a, const CompiledVerdict& b);

// `steps` name what the failure needs, and `stage` the part of the compiler to blame if that is known. An
// exception is named by its site instead. The finding still lacks its targets, its trigger and its
// reproducer.
Finding compiled_finding(const CompiledVerdict& verdict, const std::vector<std::string>& steps,
                         const std::string& stage);

// Returns the stage of a finding that `compiled_finding` made, and nothing for any other finding.
std::optional<std::string> stage_of(const Signature& signature);

ElementFigures figures_of(const CompiledElement& element, Rung rung);

}  // namespace ulpfuzz
