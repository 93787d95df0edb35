// The options that commands share. Each is a flag and a key of a campaign file, read by the same code.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/call/feature.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

struct Options {
  std::vector<std::string> targets;
  std::vector<std::string> modules;
  std::vector<std::string> apis;
  std::vector<DType> dtypes;
  std::optional<double> seconds;
  std::optional<std::int64_t> calls;
  std::optional<std::uint64_t> seed;
  std::optional<std::int64_t> jobs;
  std::int64_t max_elements = kMostElements;
  std::int64_t max_steps = kLongestChain;
  std::vector<OracleName> oracles;
  Signals feedback = {Signal::kBlocks, Signal::kCounters, Signal::kPython, Signal::kNumeric,
                      Signal::kKernels};
  // Measured besides, with no say in the search.
  Signals coverage;
  std::optional<std::filesystem::path> out;
  std::set<Rank> fail_on = {Rank::kCrash, Rank::kRegression, Rank::kWrong};
  std::vector<std::filesystem::path> descriptions;
  std::vector<std::filesystem::path> known;
  std::optional<std::filesystem::path> junit;
  bool save_corpus = false;
  bool described_only = false;
  bool large = false;
  std::optional<std::int64_t> memory;
  bool sass = false;
  std::optional<std::int64_t> samples;
  std::optional<std::string> range;
  // Far above the slowest honest call of the largest case.
  double timeout_seconds = 10;
  // Set by a command, not by the user. The first says that the two targets are an old and a new side.
  bool compares = false;
  // The library to use where no target is named. Empty leaves the choice to libraries.h.
  std::string library;
  // The campaign stays near a script's calls: it makes no invalid ones, and no derivative but a gradient.
  bool is_around_script = false;

  [[nodiscard]] std::int64_t job_count() const;
  [[nodiscard]] Signals measured() const {
    Signals all = feedback;
    all.insert(coverage.begin(), coverage.end());
    return all;
  }
};

struct OptionKind {
  std::string_view name;
  // Empty for a switch, which a campaign file sets to true or false.
  std::string_view value_name;
  std::string_view help;
  bool repeats;
  // Sets the option from its values. Throws UserError with a remedy, but without the option's name.
  void (*set)(Options&, const std::vector<std::string>&);
};

const std::vector<OptionKind>& option_kinds();

// Relative paths in the file are taken from the working folder, as a flag's are.
// Throws UserError with the file and line.
void read_campaign_file(const std::filesystem::path& file, Options& options);

}  // namespace ulpfuzz
