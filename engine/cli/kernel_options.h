// Holds what `check` and `grade` share: the flags that say what a kernel takes, and the gaps of its check.
#pragma once

#include "engine/cli/options.h"
#include "engine/trials/trial_run.h"

namespace ulpfuzz {

// Trials with no search beside them get this many seconds by default, and most need far fewer.
inline constexpr double kTrialSeconds = 60;

inline const Flag kKernelSizeFlag(
    "size", "NAME=LOW:HIGH[:STEP]", kFixed, as_texts,
    "The kernel takes only these values of a size in --args or in a problem, as in N=1:4096 or N=8::8");
inline const Flag kWritesFlag("writes", "NAME", kFixed, as_texts, "The kernel may overwrite this argument");
inline const Flag kGradFlag("grad", "", kFixed, parse_switch, "Judge the kernel's gradients too");
inline const Flag kNoGradFlag("no-grad", "NAME", kFixed, as_texts,
                              "With --grad: this input needs no gradient");
inline const Flag kKernelPathFlag("path", "DIR", kFixed, as_texts,
                                  "A folder in which workers look for modules");

struct KernelOptions {
  OptionReader read;
  std::vector<std::string> sizes = read(kKernelSizeFlag);
  std::vector<NamedRange> ranges = read(kRangeFlag);
  std::vector<std::string> written = read(kWritesFlag);
  bool has_gradients = read(kGradFlag);
  std::vector<std::string> constant = read(kNoGradFlag);
  std::vector<std::string> folders = read(kKernelPathFlag);
};

void add_folders(const KernelOptions& options, TargetRequest& request);

// With no `arguments`, the reference is a problem's. Throws UserError.
trials::Subject trial_subject(const Callable& kernel, const Callable& reference, const KernelOptions& options,
                              const std::vector<DType>& dtypes,
                              const std::optional<ArgumentList>& arguments = {});
// Returns the cost of the largest trial, which follows --max-elements if that is given.
std::int64_t trial_limit(bool limits_elements, std::int64_t max_elements);

struct KernelGapRules {
  const Gate& gate;
  bool wants_values = true;
  // The user named no dtypes, so the kernel need not take all of the default ones.
  bool may_lack_dtype = false;
  bool has_gradients = false;
  // Trials decided these dtypes, however few of a search's calls were judged.
  std::set<DType> decided;
};

// Adds what a check left open, though it found no bug there.
void add_kernel_gaps(Results& results, const KernelGapRules& rules);
// Trials stop at a wrong result, so a run that accepts that finding has not judged the rest.
void add_stopped_gap(Results& results, const trials::TrialResults& tried, const Gate& gate);

}  // namespace ulpfuzz
