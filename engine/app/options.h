// The options that commands share. Each is a flag and a key of a campaign file, read by the same code.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/call/feature.h"
#include "engine/report/outcome.h"
#include "engine/state/slices.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// What `check` is told of a user's kernel.
struct KernelOptions {
  std::string like;
  std::string reference;
  std::string arguments;
  std::vector<std::string> sizes;
  std::vector<std::string> written;
  bool is_contiguous = false;
  bool has_gradients = false;
  std::vector<std::string> saved;
};

// The program that runs a command, where that is not the command line.
struct Host {
  // For a target that names no environment. Empty means the one on the PATH.
  std::string python;
  // Takes what a command would print, and no progress is shown.
  std::string* transcript = nullptr;
};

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
  bool resumes = false;
  // The folder to resume may name programs and files, though the campaign was not started there by this user.
  bool trusts_folder = false;
  // `apis` came from a folder that is not trusted, so they may name only what a survey lists.
  bool has_foreign_apis = false;
  std::optional<Shard> shard;
  std::string cluster;
  Gate gate;
  std::vector<std::filesystem::path> descriptions;
  std::vector<std::filesystem::path> known;
  std::optional<std::filesystem::path> junit;
  bool save_corpus = false;
  bool described_only = false;
  bool large = false;
  std::optional<std::int64_t> memory;
  bool sass = false;
  std::optional<std::int64_t> samples;
  std::vector<std::string> ranges;
  KernelOptions kernel;
  // Where `modules` are looked for first.
  std::vector<std::string> folders;
  // Far above the slowest honest call of the largest case.
  double timeout_seconds = 10;
  // Set by a command, not by the user. The first says that the two targets are an old and a new side.
  bool compares = false;
  // The library to use where no target is named. Empty leaves the choice to libraries.h.
  std::string library;
  // The campaign stays near a script's calls: it makes no invalid ones, and no derivative but a gradient.
  bool is_around_script = false;
  // The real names of those `modules` that go by another.
  std::map<std::string, std::string> aliases;
  // Only the native code that `modules` load is watched.
  bool watches_library = true;
  Host host;
  // What flags and campaign files have set, as they said it.
  Settings given;
  // For a resumed campaign, by a target's name: the Python that it ran in.
  std::map<std::string, std::string> pythons;

  // To standard output, or to the host.
  void print(const std::string& text) const;
  // One line, to standard error or to the host.
  void warn(const std::string& text) const;
  // For a command whose user chose the values or their range, and so cares about their extremes too.
  void fail_on_edges() {
    if (!given.contains("fail-on")) gate.failing.insert(Rank::kEdge);
  }
  // The crash and memory oracles decide no elements, and need only that calls ran.
  [[nodiscard]] bool wants_values() const {
    return oracles.empty() ||
           std::ranges::any_of(oracles, [](OracleName each) { return each >= OracleName::kReference; });
  }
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

// The same as `kind.set`, with the home folder in the place of a path's "~", and notes that it was given.
void give(Options& options, const OptionKind& kind, std::vector<std::string> values);

// Of "LOW:HIGH". Throws UserError.
std::pair<double, double> range_in(const std::string& text);

}  // namespace ulpfuzz
