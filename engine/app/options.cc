#include "engine/app/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <sstream>

#include "engine/app/host_limits.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/read_number.h"
#include "engine/call/text.h"
#include "engine/spec/dtype_words.h"

namespace ulpfuzz {
namespace {

using Values = const std::vector<std::string>&;

template <class Integer>
Integer integer_in(const std::string& text, Integer low, Integer high) {
  const std::string digits = trimmed_lower(text);
  Integer value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size() || value < low || value > high) {
    throw UserError(
        fmt::format("'{}' will not do; give a whole number from {} to {}", one_line(text, 40), low, high));
  }
  return value;
}

// Not a number for a word that is no unit.
double unit_seconds(std::string word) {
  static const std::map<std::string, double> units = {
      {"ms", 0.001},  {"s", 1},    {"sec", 1},   {"second", 1},  {"m", 60},    {"min", 60},
      {"minute", 60}, {"h", 3600}, {"hr", 3600}, {"hour", 3600}, {"d", 86400}, {"day", 86400}};
  if (word.size() > 2 && word.ends_with('s')) word.pop_back();
  const auto unit = units.find(word);
  return unit == units.end() ? std::nan("") : unit->second;
}

// A number of seconds, or numbers that each have a unit.
double seconds_in(const std::string& text) {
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
  if (!(seconds > 0 && seconds <= kYear)) {
    throw UserError(
        fmt::format("'{}' is no length of time; write it like 90s, 10m or 1h30m", one_line(text, 40)));
  }
  return seconds;
}

// Each value may be a list with commas.
std::vector<std::string> words_in(Values values) {
  std::vector<std::string> words;
  for (const std::string& value : values) {
    std::istringstream list(value + ',');
    for (std::string word; std::getline(list, word, ',');) words.push_back(trimmed_lower(word));
  }
  return words;
}

// Gives the positions in `names`.
template <class Enum>
std::vector<Enum> named(Values values, const std::vector<std::string>& names) {
  std::vector<Enum> found;
  for (const std::string& word : words_in(values)) {
    const auto name = std::find(names.begin(), names.end(), word);
    if (name == names.end())
      throw UserError(fmt::format("'{}' is unknown; {}", one_line(word, 40), suggestion(word, names)));
    found.push_back(static_cast<Enum>(name - names.begin()));
  }
  return found;
}

void set_dtypes(Options& options, Values values) {
  options.dtypes.clear();
  for (const std::string& word : words_in(values)) options.dtypes.push_back(dtype_typed(word));
}

void set_fail_on(Options& options, Values values) {
  std::vector<std::string> names(kRankNames.begin(), kRankNames.end());
  names.emplace_back("none");
  if (values.empty())
    throw UserError("the list is empty; name the ranks, or write \"none\" to fail on nothing");
  options.gate.failing.clear();
  for (const std::size_t rank : named<std::size_t>(values, names)) {
    if (rank < kRankNames.size()) options.gate.failing.insert(static_cast<Rank>(rank));
  }
}

Signals signals_in(Values values) {
  std::vector<std::string> names(kSignalNames.begin(), kSignalNames.begin() + kSearchSignals);
  names.insert(names.end(), {"all", "none"});
  Signals signals;
  for (const std::size_t chosen : named<std::size_t>(values, names)) {
    for (std::size_t i = 0; i < kSearchSignals; ++i) {
      if (chosen == i || names[chosen] == "all") signals.insert(static_cast<Signal>(i));
    }
  }
  return signals;
}

bool switch_in(Values values) { return named<int>({values.back()}, {"false", "true"}).front() == 1; }

std::int64_t bytes_in(const std::string& text) {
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

void set_junit(Options& options, Values values) {
  const std::filesystem::path file = values.back();
  std::error_code missing;
  if (!file.has_filename() || is_directory(file, missing))
    throw UserError("that is no name for a file; give one, as in results.xml");
  options.junit = file;
}

void set_out(Options& options, Values values) {
  if (values.back().empty()) throw UserError("the name is empty; give a folder");
  options.out = values.back();
}

void set_shard(Options& options, Values values) {
  const std::string& text = values.back();
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos)
    throw UserError(
        fmt::format("'{}' is no shard; write it like 2/4, for the second of four", one_line(text, 40)));
  const auto count = integer_in<std::int64_t>(text.substr(slash + 1), 1, kMostShards);
  options.shard = {integer_in<std::int64_t>(text.substr(0, slash), 1, count), count};
}

void set_cluster(Options& options, Values values) {
  if (values.back().empty()) throw UserError("the address is empty; give one, as in tcp://scheduler:8786");
  options.cluster = values.back();
}

double end_in(std::string_view text, const std::string& range) {
  while (text.starts_with(' ') || text.starts_with('+')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = read_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || std::isnan(value))
    throw UserError(
        fmt::format("--range: '{}' is no range; write it like --range=-6:0.5", one_line(range, 60)));
  return value;
}

}  // namespace

std::pair<double, double> range_in(const std::string& text) {
  const std::string_view range = text;
  const std::size_t colon = std::min(range.find(':'), range.size());
  const std::pair ends(end_in(range.substr(0, colon), text),
                       end_in(range.substr(std::min(colon + 1, range.size())), text));
  if (ends.first > ends.second) throw UserError("--range: its start lies past its end; swap them");
  return ends;
}

void Options::print(const std::string& text) const {
  if (host.transcript == nullptr) return fmt::print("{}", text);
  *host.transcript += text;
}

void Options::warn(const std::string& text) const {
  if (host.transcript != nullptr) return print(fmt::format("Warning: {}\n", text));
  // So that it breaks no line, in a log that has both streams.
  std::fflush(stdout);
  fmt::print(stderr, "Warning: {}\n", text);
}

void give(Options& options, const OptionKind& kind, std::vector<std::string> values) {
  if (kind.value_name.starts_with("FILE") || kind.value_name == "DIR" || kind.value_name == "ADDRESS")
    std::ranges::transform(values, values.begin(), expand_home);
  kind.set(options, values);
  options.given[std::string(kind.name)] = kind.repeats ? values : std::vector{values.back()};
}

const std::vector<OptionKind>& option_kinds() {
  constexpr auto kLargest = std::numeric_limits<std::int64_t>::max();
  static const std::vector<OptionKind> kinds = {
      {"target", "SPEC",
       "LIBRARY[:DEVICE][+MODE]...[@ENV], such as torch@.venv (default: the Python on the PATH)", true,
       [](Options& o, Values v) { o.targets = v; }},
      {"api", "GLOB", "Only these APIs, such as 'torch.special.*'", true,
       [](Options& o, Values v) { o.apis = v; }},
      {"dtype", "NAME", "Only these dtypes", true, set_dtypes},
      {"time", "TIME", "Stop after 90s, 10m or 2h (default: 60s, unless --calls is given)", false,
       [](Options& o, Values v) { o.seconds = seconds_in(v.back()); }},
      {"calls", "N", "Stop after this many executions on targets", false,
       [](Options& o, Values v) { o.calls = integer_in<std::int64_t>(v.back(), 1, kLargest); }},
      {"seed", "N", "With --calls and --jobs 1, it decides the findings (default: a new one)", false,
       [](Options& o, Values v) {
         o.seed = integer_in<std::uint64_t>(v.back(), 0, std::numeric_limits<std::uint64_t>::max());
       }},
      {"jobs", "N", "Searches to run side by side (default: one for each core, as memory allows)", false,
       [](Options& o, Values v) { o.jobs = integer_in<std::int64_t>(v.back(), 1, kMostJobs); }},
      {"max-elements", "N", "The largest input tensor (default and limit: 4194304)", false,
       [](Options& o, Values v) { o.max_elements = integer_in<std::int64_t>(v.back(), 1, kMostElements); }},
      {"max-steps", "N", "The longest chain of calls; 1 makes none (default and limit: 8)", false,
       [](Options& o, Values v) { o.max_steps = integer_in<std::int64_t>(v.back(), 1, kLongestChain); }},
      {"oracle", "NAME", "Only these of crash, memory, reference, differential, metamorphic and gradient",
       true,
       [](Options& o, Values v) {
         o.oracles = named<OracleName>(v, {kOracleNames.begin(), kOracleNames.end()});
       }},
      {"feedback", "SIGNALS",
       "What steers the search: none, all, or some of blocks, counters, python, operators, numeric and "
       "kernels "
       "(default: all but operators)",
       true, [](Options& o, Values v) { o.feedback = signals_in(v); }},
      {"coverage", "SIGNALS", "Also measure these signals, without steering by them", true,
       [](Options& o, Values v) { o.coverage = signals_in(v); }},
      {"described-only", "", "Leave out the APIs that no description binds", false,
       [](Options& o, Values v) { o.described_only = switch_in(v); }},
      {"large", "", "Give half of one job to extents past 65,535 and tensors past 2^31 and 2^32 elements",
       false, [](Options& o, Values v) { o.large = switch_in(v); }},
      {"memory", "SIZE",
       "What one large call may take on a target (default: 32G, or what the host has to spare)", false,
       [](Options& o, Values v) { o.memory = bytes_in(v.back()); }},
      {"sass", "", "Afterwards, replay the corpus on each GPU target and count the instructions that run",
       false, [](Options& o, Values v) { o.sass = switch_in(v); }},
      {"samples", "N", "Sweep this many random inputs (default: every input of up to 32 bits, else 8388608)",
       false,
       [](Options& o, Values v) {
         o.samples = integer_in<std::int64_t>(v.back(), 1, std::int64_t{1} << 40);
       }},
      {"range", "LOW:HIGH",
       "Only these values, as in --range=-6:0.5. For a kernel, NAME=LOW:HIGH is of one argument", true,
       [](Options& o, Values v) { o.ranges = v; }},
      {"like", "API", "Hold the kernel to this described API, such as torch.softmax", false,
       [](Options& o, Values v) { o.kernel.like = v.back(); }},
      {"ref", "FILE.py:FUNC", "Hold the kernel to this function of plain PyTorch", false,
       [](Options& o, Values v) { o.kernel.reference = v.back(); }},
      {"args", "SPEC", "The kernel's arguments, as in 'x: float16[B,N], w: float16[N], eps=1e-5'", false,
       [](Options& o, Values v) { o.kernel.arguments = v.back(); }},
      {"size", "NAME=LOW:HIGH[:STEP]",
       "The kernel takes only these values of a size in --args, as in N=1:4096 or N=8::8", true,
       [](Options& o, Values v) { o.kernel.sizes = v; }},
      {"contiguous", "", "The kernel takes only contiguous tensors", false,
       [](Options& o, Values v) { o.kernel.is_contiguous = switch_in(v); }},
      {"writes", "NAME", "The kernel may overwrite this argument", true,
       [](Options& o, Values v) { o.kernel.written = v; }},
      {"grad", "", "Judge the kernel's gradients too", false,
       [](Options& o, Values v) { o.kernel.has_gradients = switch_in(v); }},
      {"replay", "DIR", "First try the cases that an earlier check saved there", true,
       [](Options& o, Values v) { o.kernel.saved = v; }},
      {"path", "DIR", "A folder in which workers look for modules", true,
       [](Options& o, Values v) {
         o.folders.clear();
         for (const std::string& folder : v)
           o.folders.push_back(std::filesystem::absolute(folder.empty() ? "." : folder).string());
       }},
      {"out", "DIR", "A new or empty folder for the report and reproducers", false, set_out},
      {"resume", "", "Go on with the campaign in --out. --time and --calls count all its runs", false,
       [](Options& o, Values v) { o.resumes = switch_in(v); }},
      {"trust", "", "With --resume, let a copied or someone else's folder name the programs and files to use",
       false, [](Options& o, Values v) { o.trusts_folder = switch_in(v); }},
      {"shard", "I/N", "Take only the I-th of N parts of the APIs; 'ulpfuzz report' merges the parts", false,
       set_shard},
      {"cluster", "ADDRESS", "Run on the workers of this Dask scheduler, or of this scheduler file", false,
       set_cluster},
      {"fail-on", "RANKS",
       "The ranks that give exit status 1, or none (default: crash,regression,wrong; judge and check add "
       "edge)",
       true, set_fail_on},
      {"allow-unjudged", "GLOB", "Accept these gaps, which otherwise give exit status 3", true,
       [](Options& o, Values v) { o.gate.allowed = v; }},
      {"known", "FILE", "A file of known findings, which then fail no run", true,
       [](Options& o, Values v) {
         o.known = {v.begin(), v.end()};
       }},
      {"junit", "FILE", "Also write the results as JUnit XML", false, set_junit},
      {"save-corpus", "", "Write corpus.jsonl, which 'replay' takes as a merge gate", false,
       [](Options& o, Values v) { o.save_corpus = switch_in(v); }},
      {"import", "MODULE", "A module for every worker to import, such as one that registers a device", true,
       [](Options& o, Values v) {
         for (const std::string& name : v) {
           if (!is_dotted_name(name))
             throw UserError(
                 fmt::format("'{}' is no module's name; give it as 'import' would take it", one_line(name)));
         }
         o.modules = v;
       }},
      {"descriptions", "FILE|DIR", "Your own description file, or a folder of .ulp files", true,
       [](Options& o, Values v) {
         o.descriptions = {v.begin(), v.end()};
       }},
      {"timeout", "TIME", "A call that takes longer has hung (default: 10s)", false,
       [](Options& o, Values v) { o.timeout_seconds = seconds_in(v.back()); }},
  };
  return kinds;
}

}  // namespace ulpfuzz
