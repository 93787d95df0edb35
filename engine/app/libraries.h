// Which libraries a command is about.
#pragma once

#include <string>
#include <vector>

#include "backends/target_spec.h"
#include "engine/app/options.h"

namespace ulpfuzz {

// From the most preferred.
const std::vector<Dialect>& all_dialects();

// Those of --target, which may be none. Throws UserError.
std::vector<TargetSpec> check_targets(const Options& options);

// The library whose own API this name or glob is, or empty.
std::string library_of_api(const std::string& api);

// Where no target is named: the command's own choice, or the library of --api, or else the preferred one that
// the Python on the PATH has.
std::string default_library(const Options& options);

// The preferred one that the script imports, or else the default.
std::string library_of_script(const std::string& source, const Options& options);

// The options for each library of the targets, in order. With several, each gets its own targets, and its own
// APIs for the ops that --api selects in any of them. Throws UserError.
std::vector<Options> options_by_library(const Options& options);

}  // namespace ulpfuzz
