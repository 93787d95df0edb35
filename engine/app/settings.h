// The options that a campaign's database keeps, and what a resume may change of them.
#pragma once

#include "engine/app/options.h"

namespace ulpfuzz {

// All that were given, but for where it runs. Paths are absolute.
Settings settings_of(const Options& options);

// Whether any option was given that a resume could not change.
bool says_what_to_test(const Options& options);

// Gives `options` what it lacks of `stored`. Throws UserError where it asks for another campaign.
void recall_settings(Settings stored, Options& options);

}  // namespace ulpfuzz
