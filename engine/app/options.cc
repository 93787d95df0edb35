#include "engine/app/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/app/host_limits.h"
#include "engine/call/error.h"
#include "engine/call/read_number.h"
#include "engine/call/text.h"
#include "engine/spec/toml_file.h"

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

double seconds_in(const std::string& text) {
  constexpr double kYear = 365 * 24 * 3600;
  const std::string duration = trimmed_lower(text);
  double value = 0;
  const char* end = std::from_chars(duration.data(), duration.data() + duration.size(), value).ptr;
  const std::map<std::string, double> units = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto unit = units.find(trimmed_lower(end));
  if (unit == units.end() || !(value > 0 && value * unit->second <= kYear)) {
    throw UserError(
        fmt::format("'{}' is no length of time; write it like 90s, 10m or 2h", one_line(text, 40)));
  }
  return value * unit->second;
}

// Each value may be a list with commas. Gives the positions in `names`.
template <class Enum>
std::vector<Enum> named(Values values, const std::vector<std::string>& names) {
  std::vector<Enum> found;
  for (std::string_view rest : values) {
    for (bool more = true; more;) {
      const std::size_t comma = rest.find(',');
      const std::string word = trimmed_lower(rest.substr(0, comma));
      const auto name = std::find(names.begin(), names.end(), word);
      if (name == names.end())
        throw UserError(fmt::format("'{}' is unknown; {}", one_line(word, 40), suggestion(word, names)));
      found.push_back(static_cast<Enum>(name - names.begin()));
      more = comma != std::string_view::npos;
      if (more) rest.remove_prefix(comma + 1);
    }
  }
  return found;
}

void set_dtypes(Options& options, Values values) {
  std::vector<std::string> names;
  names.reserve(kAllDTypes.size());
  for (const DType dtype : kAllDTypes) names.emplace_back(name_of(dtype));
  options.dtypes = named<DType>(values, names);
}

void set_fail_on(Options& options, Values values) {
  std::vector<std::string> names(kRankNames.begin(), kRankNames.end());
  names.emplace_back("none");
  options.fail_on.clear();
  for (const std::size_t rank : named<std::size_t>(values, names)) {
    if (rank < kRankNames.size()) options.fail_on.insert(static_cast<Rank>(rank));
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

void give(Options& options, const OptionKind& kind, const std::vector<std::string>& values) {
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
      {"shard", "I/N", "Take only the I-th of N parts of the APIs; 'ulpfuzz report' merges the parts", false,
       set_shard},
      {"cluster", "ADDRESS", "Run on the workers of this Dask scheduler, or of this scheduler file", false,
       set_cluster},
      {"fail-on", "RANKS", "The ranks that give exit status 1, or none (default: crash,regression,wrong)",
       true, set_fail_on},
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

void read_campaign_file(const std::filesystem::path& file, Options& options) {
  std::vector<std::string> names;
  for (const OptionKind& kind : option_kinds()) names.emplace_back(kind.name);
  for (const TomlEntry& entry : read_toml(file)) {
    std::string key = trimmed_lower(fmt::format("{}", fmt::join(entry.path, ".")));
    std::replace(key.begin(), key.end(), '_', '-');
    const auto name = std::find(names.begin(), names.end(), key);
    if (name == names.end())
      entry.where.fail(fmt::format("'{}' is no option; {}", one_line(key, 60), suggestion(key, names)));
    const OptionKind& kind = option_kinds()[name - names.begin()];
    const std::vector<std::string> values = kind.repeats ? entry.values : std::vector{entry.single()};
    try {
      give(options, kind, values);
    } catch (const UserError& error) {
      entry.where.fail(fmt::format("{}: {}", key, error.what()));
    }
  }
}

}  // namespace ulpfuzz
