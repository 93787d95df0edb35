// `fuzz --model`, which searches a user's model in the place of a library.
#pragma once

#include "engine/cli/commands.h"

namespace ulpfuzz {

// Adds the flags of `fuzz --model` to those of `fuzz`, and runs one or the other as the flags say.
Subcommand with_model_search(Subcommand fuzz);
// Throws UserError for a flag that only `fuzz --model` takes, or with --model for one that it does not take.
// Returns whether --model is given.
bool is_about_model(const Invocation& invocation);
int run_model_search(Invocation& invocation);

}  // namespace ulpfuzz
