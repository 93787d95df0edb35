// Screens consecutive float32 inputs, on the host or on the target's GPU. cuda/screen.h has the method.
#pragma once

#include <filesystem>

#include "backends/target.h"
#include "cuda/screen.h"
#include "engine/sweep/subject.h"

namespace ulpfuzz {

using Histogram = std::array<std::int64_t, screen::kBins>;

struct Screened {
  std::vector<screen::Worst> blocks;
  Histogram histogram{};
};

// Returns nothing unless the subject maps one float32 to another, by steps that the screen supports.
std::optional<screen::Program> program_of(const Subject& subject);
bool runs_on_device(const screen::Program& program);

// Runs a call and returns its one result. Throws EnvironmentError if the call raises, crashes or hangs, or if
// the result lacks the dtype and shape that the formula gives.
Tensor result_of(Target& target, const TestCase& test);

// Consecutive inputs to which a cast gave one result.
struct EqualRun {
  float first;
  float last;
  Number observed;
  std::int64_t length;
};

// Casts `count` float32 inputs from place `first`. A correct cast never decreases, so a run is right if both
// of its ends are.
std::vector<EqualRun> runs_of_cast(const Subject& subject, Target& target, std::uint32_t first,
                                   std::uint32_t count);

// Both screen `count` inputs from place `first`. `library` is the build of cuda/screen.cu.
Screened screen_on_host(const Subject& subject, const screen::Program& program, Target& target,
                        std::uint32_t first, std::uint32_t count);
Screened screen_on_device(const Subject& subject, const screen::Program& program, Target& target,
                          const std::filesystem::path& library, std::uint32_t first, std::uint32_t count);

}  // namespace ulpfuzz
