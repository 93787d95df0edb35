// Parses the values of options. Each function throws UserError with a remedy.
#pragma once

#include "backends/target_spec.h"
#include "engine/cli/flag.h"
#include "engine/replay/bound_kernel.h"
#include "engine/store/slices.h"

namespace ulpfuzz {

inline std::string as_text(const std::string& text) { return text; }
inline FlagValues as_texts(const FlagValues& values) { return values; }
inline std::vector<std::filesystem::path> as_paths(const FlagValues& values) {
  return {values.begin(), values.end()};
}

// As a value of --known, this word stands for the files in configs/known.
inline constexpr std::string_view kShippedKnown = "shipped";

std::uint64_t parse_integer(const std::string& text, std::uint64_t low, std::uint64_t high);
inline std::uint64_t parse_seed(const std::string& text) { return parse_integer(text, 0, UINT64_MAX); }
template <std::int64_t kMost>
std::int64_t parse_count(const std::string& text) {
  return static_cast<std::int64_t>(parse_integer(text, 1, kMost));
}
bool parse_switch(const std::string& text);
// Reads a number of seconds, or numbers that each have a unit, as in 1h30m.
double parse_seconds(const std::string& text);
std::int64_t parse_bytes(const std::string& text);
Shard parse_shard(const std::string& text);
// Each value is [NAME=]LOW:HIGH.
std::vector<NamedRange> parse_ranges(const FlagValues& values);
TargetSpec parse_target_spec(const std::string& text);
std::vector<TargetSpec> parse_target_specs(const FlagValues& values);
FlagValues parse_modules(const FlagValues& values);
std::filesystem::path parse_junit_file(const std::string& text);
std::filesystem::path parse_out_folder(const std::string& text);

// Each value of these may be a list with commas.
std::vector<std::size_t> positions_of(const FlagValues& values, const std::vector<std::string>& names);
std::vector<DType> parse_dtypes(const FlagValues& values);
std::vector<OracleName> parse_oracles(const FlagValues& values);
std::set<Rank> parse_ranks(const FlagValues& values);
Signals parse_signals(const FlagValues& values);

}  // namespace ulpfuzz
