// A feature is one unit of coverage. Every signal reports in this one type.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// A signal is a source of features that a user can turn on and off.
enum class Signal : std::uint8_t {
  kBlocks,
  kCounters,
  kPython,
  kOperators,
  kNumeric,
  kKernels,
  kComparisons,
  kFindings,
  kInstructions
};
inline constexpr std::array<std::string_view, 9> kSignalNames = {"blocks",      "counters", "python",
                                                                 "operators",   "numeric",  "kernels",
                                                                 "comparisons", "findings", "instructions"};
// The last signal never steers the search, and is measured only in a replay.
inline constexpr std::size_t kSearchSignals = 8;
using Signals = std::set<Signal>;

enum class Domain : std::uint8_t {
  kBlock,
  kCounter,
  kPythonLine,
  kPythonBranch,
  kKernel,
  kLaunchShape,
  // A feature of these three domains is new once for each op. The others are new once for the campaign.
  kErrorClass,
  kOperator,
  kOutputClass,
};
inline constexpr std::array<std::string_view, 9> kDomainNames = {
    "blocks",        "counters",      "python_lines", "python_branches", "kernels",
    "launch_shapes", "error_classes", "operators",    "output_classes"};

inline std::string_view name_of(Signal signal) { return kSignalNames[static_cast<std::size_t>(signal)]; }

inline Signal signal_of(Domain domain) {
  using enum Signal;
  constexpr std::array kSignals = {kBlocks,  kCounters, kPython,    kPython, kKernels,
                                   kKernels, kPython,   kOperators, kNumeric};
  return kSignals[static_cast<std::size_t>(domain)];
}

struct Feature {
  Domain domain;
  // A hash of a stable name, never of an address in memory.
  std::uint64_t id;
  // False for a block inside one of the library's functions. A few such blocks test addresses, for overlap
  // or alignment, so which call is first to reach them differs from run to run.
  bool is_repeatable = true;
  bool operator==(const Feature&) const = default;
};

using Features = std::vector<Feature>;

// The two unequal numbers that a native instruction compared.
struct Compared {
  // The hash of the instruction's place.
  std::uint64_t site = 0;
  double left = 0;
  double right = 0;
  bool is_real = false;
  // False in the library's own code, where a few comparisons depend on addresses.
  bool is_repeatable = true;
};

// `detail` tells apart features with one name.
Feature named_feature(Domain domain, std::string_view name, std::uint64_t detail = 0);

}  // namespace ulpfuzz
