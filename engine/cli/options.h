// Declares the flags that several commands take, and the groups in which they take them. A flag of one
// command is declared in that command's file.
#pragma once

#include "engine/cli/flag_values.h"
#include "engine/results/outcome.h"
#include "engine/run/host_limits.h"

namespace ulpfuzz {

inline const Flag kTargetFlag(
    "target", "SPEC", kFixed, parse_target_specs,
    "LIBRARY[:DEVICE][+MODE]...[@ENV], such as torch@.venv (default: the Python on the PATH)");
inline const Flag kApiFlag("api", "GLOB", kFixed, as_texts, "Only these APIs, such as 'torch.special.*'");
inline const Flag kDescribedOnlyFlag("described-only", "", kFixed, parse_switch,
                                     "Leave out the APIs that no description binds");
inline const Flag kDTypeFlag("dtype", "NAME", kFixed, parse_dtypes, "Only these dtypes");
inline const Flag kRangeFlag(
    "range", "LOW:HIGH", kFixed, parse_ranges,
    "Only these values, as in --range=-6:0.5. For a kernel, NAME=LOW:HIGH is of one argument");
inline const Flag kShardFlag("shard", "I/N", kFixed, parse_shard,
                             "Take only the I-th of N parts of the APIs; 'ulpfuzz report' merges the parts");
inline const Flag kMaxStepsFlag("max-steps", "N", kFixed, parse_count<kLongestChain>,
                                "The longest chain of calls; 1 makes none (default and limit: 8)");
inline const Flag kMaxElementsFlag("max-elements", "N", kFixed, parse_count<kMostElements>,
                                   "The largest input tensor (default and limit: 4194304)");
inline const Flag kOracleFlag(
    "oracle", "NAME", kFixed, parse_oracles,
    "Only these of crash, memory, reference, differential, metamorphic and gradient");
inline const Flag kFeedbackFlag(
    "feedback", "SIGNALS", kFixed, parse_signals,
    "What steers the search: none, all, or some of blocks, counters, python, "
    "operators, numeric, kernels, comparisons and findings (default: all but operators)");
inline const Flag kCoverageFlag("coverage", "SIGNALS", kFixed, parse_signals,
                                "Also measure these signals, without steering by them");
inline const Flag kLargeFlag(
    "large", "", kFixed, parse_switch,
    "Give half of one job to extents past 65,535 and tensors past 2^31 and 2^32 elements");
inline const Flag kMemoryFlag(
    "memory", "SIZE", kChangeable, parse_bytes,
    "What one large call may take on a target (default: 32G, or what the host has to spare)");

inline const Flag kTimeFlag("time", "TIME", kChangeable, parse_seconds,
                            "Stop after 90s, 10m or 2h (default: 60s, unless --calls is given)");
inline const Flag kCallsFlag("calls", "N", kChangeable, parse_count<INT64_MAX>,
                             "Stop after this many executions on targets");
inline const Flag kSeedFlag("seed", "N", kFixed, parse_seed,
                            "With --calls and --jobs 1, it decides the findings (default: a new one)");
inline const Flag kJobsFlag("jobs", "N", kChangeable, parse_count<kMostJobs>,
                            "Searches to run side by side (default: one for each core, as memory allows)");
inline const Flag kResumeFlag("resume", "", kOneRun, parse_switch,
                              "Go on with the campaign in --out. --time and --calls count all its runs");
inline const Flag kTrustFlag(
    "trust", "", kOneRun, parse_switch,
    "With --resume, let a copied or someone else's folder name the programs and files to use");

inline const Flag kDescriptionsFlag("descriptions", "FILE|DIR", kFixed, as_paths,
                                    "Your own description file, or a folder of .ulp files");
inline const Flag kImportFlag("import", "MODULE", kFixed, parse_modules,
                              "A module for every worker to import, such as one that registers a device");
inline const Flag kTimeoutFlag("timeout", "TIME", kChangeable, parse_seconds,
                               "A call that takes longer has hung (default: 10s)");

inline const Flag kOutFlag("out", "DIR", kOneRun, parse_out_folder,
                           "A new or empty folder for the report and reproducers");
inline const Flag kFailOnFlag("fail-on", "RANKS", kChangeable, parse_ranks,
                              "The ranks that give exit status 1, or none (default: crash,regression,wrong; "
                              "judge, check and --model add edge)");
inline const Flag kAllowUnjudgedFlag("allow-unjudged", "GLOB", kChangeable, as_texts,
                                     "Accept these gaps, which otherwise give exit status 3");
inline const Flag kKnownFlag("known", "FILE", kChangeable, as_paths,
                             "A file of known findings, which then fail no run; 'shipped' is the library "
                             "bugs that this release knows");
inline const Flag kJunitFlag("junit", "FILE", kChangeable, parse_junit_file,
                             "Also write the results as JUnit XML");

// This many seconds is far above the slowest correct call of the largest case.
inline constexpr double kDefaultTimeout = 10;

// Says what is loaded with a library, and how long its calls may take.
struct LibraryOptions {
  OptionReader read;
  std::vector<std::filesystem::path> descriptions = read(kDescriptionsFlag);
  std::vector<std::string> modules = read(kImportFlag);
  double timeout_seconds = read(kTimeoutFlag, kDefaultTimeout);
};

// Says which part of a library a campaign covers.
struct SelectionOptions {
  OptionReader read;
  std::vector<std::string> apis = read(kApiFlag);
  bool described_only = read(kDescribedOnlyFlag);
  std::optional<Shard> shard = read.find(kShardFlag);
  std::int64_t max_steps = read(kMaxStepsFlag, kLongestChain);
};

// Says how a campaign draws and judges its cases, and for how long.
struct SearchOptions {
  OptionReader read;
  std::vector<DType> dtypes = read(kDTypeFlag);
  std::optional<double> seconds = read.find(kTimeFlag);
  std::optional<std::int64_t> calls = read.find(kCallsFlag);
  std::uint64_t seed = read(kSeedFlag);
  std::optional<std::int64_t> jobs = read.find(kJobsFlag);
  std::int64_t max_elements = read(kMaxElementsFlag, kMostElements);
  std::vector<OracleName> oracles = read(kOracleFlag);
  Signals feedback =
      read(kFeedbackFlag, {Signal::kBlocks, Signal::kCounters, Signal::kPython, Signal::kNumeric,
                           Signal::kKernels, Signal::kComparisons, Signal::kFindings});
};

struct LargeTierOptions {
  OptionReader read;
  bool is_on = read(kLargeFlag);
  std::optional<std::int64_t> memory = read.find(kMemoryFlag);
};

struct ResumeOptions {
  OptionReader read;
  bool resumes = read(kResumeFlag);
  bool trusts_folder = read(kTrustFlag);
};

// Says where the results go, and which of them fail the run.
struct OutputOptions {
  OptionReader read;
  // The ranks that fail this command by default, besides those that fail every command.
  std::set<Rank> stricter;
  std::optional<std::filesystem::path> folder = read.find(kOutFlag);
  Gate gate{read(kFailOnFlag, default_ranks(stricter)), read(kAllowUnjudgedFlag)};
  std::vector<std::filesystem::path> known = read(kKnownFlag);
  std::optional<std::filesystem::path> junit = read.find(kJunitFlag);

  static std::set<Rank> default_ranks(std::set<Rank> ranks) {
    ranks.merge(Gate{}.failing);
    return ranks;
  }
};

}  // namespace ulpfuzz
