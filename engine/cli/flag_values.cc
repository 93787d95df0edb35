#include "engine/cli/flag_values.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <sstream>

#include "core/base/error.h"
#include "core/base/read_number.h"
#include "core/program/text.h"
#include "core/spec/dtype_words.h"

namespace ulpfuzz {
namespace {

// Returns NaN for a word that is no unit.
double unit_seconds(std::string word) {
  static const std::map<std::string, double> units = {
      {"ms", 0.001},  {"s", 1},    {"sec", 1},   {"second", 1},  {"m", 60},    {"min", 60},
      {"minute", 60}, {"h", 3600}, {"hr", 3600}, {"hour", 3600}, {"d", 86400}, {"day", 86400}};
  if (word.size() > 2 && word.ends_with('s')) word.pop_back();
  const auto unit = units.find(word);
  return unit == units.end() ? std::nan("") : unit->second;
}

std::vector<std::string> words_in(const FlagValues& values) {
  std::vector<std::string> words;
  for (const std::string& value : values) {
    std::istringstream list(value + ',');
    for (std::string word; std::getline(list, word, ',');) words.push_back(trimmed_lower(word));
  }
  return words;
}

// Returns the position in `names` of each word.
template <class Enum = std::size_t>
std::vector<Enum> named(const FlagValues& values, const std::vector<std::string>& names) {
  std::vector<Enum> found;
  for (const std::string& word : words_in(values)) {
    const auto name = std::ranges::find(names, word);
    if (name == names.end())
      throw UserError(fmt::format("'{}' is unknown; {}", one_line(word, 40), suggestion(word, names)));
    found.push_back(static_cast<Enum>(name - names.begin()));
  }
  return found;
}

double range_end(std::string_view text, std::string_view range) {
  while (text.starts_with(' ') || text.starts_with('+')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = read_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || std::isnan(value))
    throw UserError(fmt::format("'{}' is no range; write it like --range=-6:0.5", one_line(range, 60)));
  return value;
}

}  // namespace

std::vector<std::size_t> positions_of(const FlagValues& values, const std::vector<std::string>& names) {
  return named(values, names);
}

std::uint64_t parse_integer(const std::string& text, std::uint64_t low, std::uint64_t high) {
  const std::string digits = trimmed_lower(text);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc{} && end == digits.data() + digits.size() && value >= low && value <= high)
    return value;
  throw UserError(
      fmt::format("'{}' will not do; give a whole number from {} to {}", one_line(text, 40), low, high));
}

bool parse_switch(const std::string& text) { return named({text}, {"false", "true"}).front() == 1; }

double parse_seconds(const std::string& text) {
  constexpr double kYear = 365 * 24 * 3600;
  const std::string duration = trimmed_lower(text);
  double seconds = 0;
  for (std::string_view rest = duration; !rest.empty() && seconds >= 0;) {
    double value = -1;
    const bool is_first = rest.size() == duration.size();
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - rest.data());
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(unit.size());
    const double scale = is_first && rest.empty() && unit.empty() ? 1 : unit_seconds(trimmed_lower(unit));
    seconds = value < 0 ? -1 : seconds + value * scale;
  }
  if (seconds > 0 && seconds <= kYear) return seconds;
  throw UserError(
      fmt::format("'{}' is no length of time; write it like 90s, 10m or 1h30m", one_line(text, 40)));
}

std::int64_t parse_bytes(const std::string& text) {
  const std::string size = trimmed_lower(text);
  double value = 0;
  const std::string unit = trimmed_lower(std::from_chars(size.data(), size.data() + size.size(), value).ptr);
  const bool is_mebibytes = unit == "m" || unit == "mb" || unit == "mib";
  const double bytes = std::ldexp(value, is_mebibytes ? 20 : 30);
  if (!(is_mebibytes || unit == "g" || unit == "gb" || unit == "gib") ||
      !(bytes >= 0x1p20 && bytes <= kMostLargeBytes))
    throw UserError(fmt::format("'{}' will not do; give from 1M to 1024G, as in 16G", one_line(text, 40)));
  return static_cast<std::int64_t>(bytes);
}

Shard parse_shard(const std::string& text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos)
    throw UserError(
        fmt::format("'{}' is no shard; write it like 2/4, for the second of four", one_line(text, 40)));
  const std::int64_t count = parse_count<kMostShards>(text.substr(slash + 1));
  return {static_cast<std::int64_t>(parse_integer(text.substr(0, slash), 1, count)), count};
}

std::vector<NamedRange> parse_ranges(const FlagValues& values) {
  std::vector<NamedRange> ranges;
  for (const std::string& text : values) {
    const std::size_t equals = text.find('=');
    const std::string_view ends = std::string_view(text).substr(equals + 1);
    const std::size_t colon = std::min(ends.find(':'), ends.size());
    ranges.push_back({equals == std::string::npos ? std::nullopt : std::optional(text.substr(0, equals)),
                      range_end(ends.substr(0, colon), ends),
                      range_end(ends.substr(std::min(colon + 1, ends.size())), ends)});
    if (ranges.back().low > ranges.back().high) throw UserError("its start lies past its end; swap them");
  }
  return ranges;
}

TargetSpec parse_target_spec(const std::string& text) {
  return parse_target(text, known_libraries(data_folder() / "configs"));
}

std::vector<TargetSpec> parse_target_specs(const FlagValues& values) {
  if (values.size() > kMostTargets)
    throw UserError(fmt::format("the limit is {} targets; split the campaign", kMostTargets));
  std::vector<TargetSpec> specs;
  for (const std::string& text : values) {
    if (std::ranges::count(values, text) > 1)
      throw UserError(fmt::format("'{}' is given twice; remove one", one_line(text)));
    specs.push_back(parse_target_spec(text));
  }
  return specs;
}

FlagValues parse_modules(const FlagValues& values) {
  const auto bad = std::ranges::find_if_not(values, is_dotted_name);
  if (bad == values.end()) return values;
  throw UserError(fmt::format("'{}' is no module's name; give it as 'import' would take it", one_line(*bad)));
}

std::filesystem::path parse_junit_file(const std::string& text) {
  std::error_code missing;
  if (!std::filesystem::path(text).has_filename() || std::filesystem::is_directory(text, missing))
    throw UserError("that is no name for a file; give one, as in results.xml");
  return text;
}

std::filesystem::path parse_out_folder(const std::string& text) {
  if (text.empty()) throw UserError("the name is empty; give a folder");
  return text;
}

std::vector<DType> parse_dtypes(const FlagValues& values) {
  std::vector<DType> dtypes;
  for (const std::string& word : words_in(values)) dtypes.push_back(dtype_typed(word));
  return dtypes;
}

std::vector<OracleName> parse_oracles(const FlagValues& values) {
  return named<OracleName>(values, {kOracleNames.begin(), kOracleNames.end()});
}

std::set<Rank> parse_ranks(const FlagValues& values) {
  if (values.empty())
    throw UserError("the list is empty; name the ranks, or write \"none\" to fail on nothing");
  std::vector<std::string> names(kRankNames.begin(), kRankNames.end());
  names.emplace_back("none");
  std::set<Rank> ranks;
  for (const std::size_t rank : named(values, names)) {
    if (rank < kRankNames.size()) ranks.insert(static_cast<Rank>(rank));
  }
  return ranks;
}

Signals parse_signals(const FlagValues& values) {
  std::vector<std::string> names(kSignalNames.begin(), kSignalNames.begin() + kSearchSignals);
  names.insert(names.end(), {"all", "none"});
  Signals signals;
  for (const std::size_t chosen : named(values, names)) {
    for (std::size_t i = 0; i < kSearchSignals; ++i) {
      if (chosen == i || names[chosen] == "all") signals.insert(static_cast<Signal>(i));
    }
  }
  return signals;
}

}  // namespace ulpfuzz
