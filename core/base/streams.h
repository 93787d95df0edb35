// Standard output and standard error, whose reader may go away in the middle of a run.
#pragma once

#include <string>

namespace ulpfuzz {

// From here on, printing does not throw, so that a run still writes its files. The loss of standard error,
// where progress goes, ends a run as a signal does.
void guard_streams();

// Flushes standard output, and says why any printed text was lost. Returns nothing if none was.
std::string lost_output();

// Whether standard output is a pipe that nobody reads any more.
bool is_output_closed();

}  // namespace ulpfuzz
