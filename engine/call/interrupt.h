// Ctrl-C and SIGTERM, as a flag that long work polls.
#pragma once

namespace ulpfuzz {

// Thrown out of a wait that the user has cut short.
struct Interrupted {};

// The first signal sets the flag. A second one ends the process.
void catch_interrupts();
bool interrupted();
// For a host that handles the signals itself, such as Python.
void set_interrupted(bool is_set);

}  // namespace ulpfuzz
