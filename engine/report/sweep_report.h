// A sweep, for a person and for a program. docs/sweeps.md has the format.
#pragma once

#include <string>

#include "engine/sweep/sweep.h"

namespace ulpfuzz {

std::string sweep_text(const Subject& subject, const SweepResult& result);
std::string sweep_json(const Subject& subject, const std::vector<SweepResult>& results);
// Plots the error against the input, as SVG.
std::string sweep_plot(const Subject& subject, const SweepResult& result);

// Returns names such as "x", "a" and "b", or "x.real" and "x.imag".
std::vector<std::string> axis_names(const Subject& subject);

}  // namespace ulpfuzz
