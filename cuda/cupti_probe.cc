// The C interface, which worker/gpu_probe.py loads. Functions that return text return null on success, and
// otherwise an error message.
#include <optional>
#include <utility>

#include "backends/probe/reason.h"
#include "backends/probe/system.h"
#include "cuda/instruction_counter.h"
#include "cuda/launch_tracer.h"

namespace ulpfuzz::cupti {
namespace {

using probe::LaunchLog;
using probe::reason_against;

std::optional<Library> driver;
std::optional<Library> library;
LaunchLog* launches = nullptr;
std::optional<InstructionCounter> instructions;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// `candidates` ends with null.
const char* ulpfuzz_open_cupti(const char* const* candidates) {
  return reason_against([&] {
    driver = open_driver();
    std::vector<std::string> paths;
    for (; *candidates != nullptr; ++candidates) paths.emplace_back(*candidates);
    library = open_cupti(paths);
  });
}

const char* ulpfuzz_trace_launches(int memory) {
  return reason_against([&] {
    launches = reinterpret_cast<LaunchLog*>(probe::map(nullptr, sizeof(LaunchLog), PROT_READ | PROT_WRITE,
                                                       MAP_SHARED, memory, 0, "mapping shared memory"));
    launches->current = -1;
    trace_launches(*library, *launches);
  });
}

std::int32_t* ulpfuzz_current_call() { return &launches->current; }

// Empties the first call's launches, and says how many there were.
std::uint32_t ulpfuzz_take_launch_count() { return std::exchange(launches->calls.front().count, 0); }

const char* ulpfuzz_count_instructions(int device) {
  return reason_against([&] { instructions.emplace(*driver, *library, device); });
}

const char* ulpfuzz_read_instructions(void (*take)(const char* text)) {
  return reason_against([&] { take(instructions.value().read().c_str()); });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace ulpfuzz::cupti
