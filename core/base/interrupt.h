// Ctrl-C, SIGTERM and SIGHUP, as a flag that long work polls.
#pragma once

namespace ulpfuzz {

// Thrown out of a wait that the user has cut short.
struct Interrupted {};

// The first signal sets the flag. A second Ctrl-C or SIGTERM ends the process.
void catch_interrupts();
bool interrupted();
// Sets the flag for a cause that may come twice, such as the loss of the terminal.
void ask_to_stop();
// A host that handles the signals itself, such as Python, sets the flag with this.
void set_interrupted(bool is_set);

}  // namespace ulpfuzz
