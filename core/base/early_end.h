// Lets one thread end the time of others, which would otherwise wait out a call that hangs.
#pragma once

#include <atomic>

namespace ulpfuzz {

// Once the flag is set, this thread is past its time limit. The flag must outlive the thread.
void end_time_when(const std::atomic<bool>& flag);

}  // namespace ulpfuzz
