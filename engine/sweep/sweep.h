// Runs a function over all its inputs, or over a dense sample, on one target.
#pragma once

#include <functional>
#include <memory>

#include "engine/sweep/error_map.h"

namespace ulpfuzz {

struct SweepPlan {
  // The inclusive range of places to try, for a subject with one real argument.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  // If unset, every input is tried where the inputs can be enumerated, and otherwise a default sample.
  std::optional<std::int64_t> samples;
  std::uint64_t seed = 1;
  // The build of cuda/screen.cu, which need not exist.
  std::filesystem::path device_screen;
};

struct SweepResult {
  enum class Method : std::uint8_t { kEveryInput, kScreenedOnHost, kScreenedOnDevice, kSampled };
  TargetInfo target;
  ErrorMap map;
  Method method = Method::kEveryInput;
  std::int64_t inputs = 0;
  // Leaves out inputs whose result is unspecified, unless they were screened.
  Histogram histogram{};
  // The worst input, judged again at 200 bits.
  std::optional<Judged> worst;
  double seconds = 0;
  bool was_interrupted = false;
  std::vector<std::string> notes;
};

inline constexpr std::array<std::string_view, 4> kMethodNames = {"every-input", "screened-on-host",
                                                                 "screened-on-device", "sampled"};

// Runs a thread for each of `workers`, which must share one target. `watch` is called on the calling thread
// with the fraction done. Throws EnvironmentError if a call does not return.
SweepResult sweep(const Subject& subject, const SweepPlan& plan,
                  const std::vector<std::unique_ptr<Target>>& workers,
                  const std::function<void(double)>& watch);

}  // namespace ulpfuzz
