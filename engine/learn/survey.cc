#include "engine/learn/survey.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::uintmax_t kLargestSurvey = std::uintmax_t{256} << 20U;
// The limit for a group of related APIs. Further examples are mostly near duplicates.
constexpr std::size_t kMostExamples = 400;

// From the best to the worst.
constexpr std::array<std::string_view, 3> kExampleSources = {"samples", "docs", "signature"};

// An example that the description language cannot hold.
struct Inexpressible {};

// Refuses unusual characters, because text from a library ends up in descriptions and in Python source.
std::string plain(const std::string& text, std::string_view marks) {
  const auto is_plain = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || marks.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!std::ranges::all_of(text, is_plain)) throw Inexpressible{};
  return text;
}

DType known_dtype(const json& name) {
  const std::optional<DType> dtype = dtype_named(name.get<std::string>());
  if (!dtype) throw Inexpressible{};
  return *dtype;
}

CandidateArgument argument_from(const json& value) {
  CandidateArgument argument;
  Value& constant = argument.term.constant;
  if (value.is_array()) {
    argument.items.emplace();
    for (const json& item : value) argument.items->push_back(argument_from(item));
  } else if (value.contains("tensor")) {
    argument.tensor = {known_dtype(value["tensor"]), {}, value.at("low"), value.at("high")};
    for (const json& size : value.at("shape")) argument.tensor->shape.push_back({{size.get<std::int64_t>()}});
  } else if (value.contains("given")) {
    constant = {Named{plain(value["given"], "_")}};
  } else if (value.is_object()) {
    constant = value.contains("dtype") ? Value{known_dtype(value["dtype"])} : Value{TargetDevice{}};
  } else if (value.is_string()) {
    constant = {plain(value, "_-,.>() /:{}")};
  } else if (value.is_boolean()) {
    constant = {value.get<bool>()};
  } else if (value.is_number()) {
    constant = value.is_number_integer() ? Value{value.get<std::int64_t>()} : Value{value.get<double>()};
  }
  return argument;
}

Example example_from(const json& line) {
  const auto source = std::ranges::find(kExampleSources, line.at("source").get<std::string>());
  Example example{{line.at("of")}, source == kExampleSources.end() ? kExampleSources.front() : *source};
  Candidate& candidate = example.candidate;
  for (const json& each : line.at("arguments")) candidate.arguments.push_back(argument_from(each));
  for (const auto& [name, each] : line.at("keywords").items())
    candidate.arguments.emplace_back(argument_from(each)).keyword = plain(name, "_");
  for (const json& each : line.at("applied")) candidate.applied.push_back(argument_from(each));
  return example;
}

std::vector<Parameter> parameters_from(const json& list) {
  std::vector<Parameter> parameters;
  for (const json& each : list)
    parameters.push_back({plain(each.at("name"), "_"), each.at("kind"), each.at("length"),
                          each.at("optional"), each.at("named")});
  return parameters;
}

class SurveyReader {
 public:
  void read(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      try {
        add(json::parse(line));
      } catch (const Inexpressible&) {
        continue;
      }
    }
  }

  std::vector<Surveyed> apis;

 private:
  void add(const json& line) {
    auto& examples = examples_[line.at("kin")];
    if (!examples) examples = std::make_shared<std::vector<Example>>();
    if (line.contains("api")) {
      Surveyed api{
          plain(line["api"], "_."), {}, parameters_from(line.value("applied", json::array())), examples};
      for (const json& each : line.at("signatures")) api.signatures.push_back(parameters_from(each));
      return apis.push_back(std::move(api));
    }
    if (examples->size() < kMostExamples) examples->push_back(example_from(line));
  }

  std::map<std::string, std::shared_ptr<std::vector<Example>>> examples_;
};

std::string run_survey(const TargetInfo& target, json rules, const fs::path& worker_folder) {
  const ScratchFolder scratch;
  rules["library"] = target.library;
  rules["imports"] = target.setup.imports;
  write_text(scratch.path() / "rules.json", rules.dump(-1, ' ', true, json::error_handler_t::replace));
  const std::optional<int> status =
      run_to_end({{target.python, "-B", (worker_folder / "survey.py").string(),
                   (scratch.path() / "rules.json").string(), (scratch.path() / "survey").string()},
                  scratch.path() / "log",
                  true,
                  {{"OMP_NUM_THREADS", "1"},
                   {"MKL_NUM_THREADS", "1"},
                   {"PYTHONHASHSEED", "0"},
                   {"CUDA_VISIBLE_DEVICES", ""}}});
  if (status == 0) return read_text(scratch.path() / "survey", kLargestSurvey);
  std::string log = status ? read_text(scratch.path() / "log", kLargestSurvey) : "";
  while (log.ends_with('\n')) log.pop_back();
  throw EnvironmentError(
      fmt::format("target '{}': cannot list the APIs of {} ({}); pass --described-only to do without",
                  one_line(target.name), target.library, one_line(log.substr(log.rfind('\n') + 1))));
}

// The file's name hashes everything that a survey depends on.
fs::path cache_file(const TargetInfo& target, const json& rules, const fs::path& worker_folder) {
  std::string key = target.python + target.version + rules.dump();
  std::set<fs::path> sources;
  for (const fs::directory_entry& entry : fs::directory_iterator(worker_folder)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_regular_file() && (name.ends_with("survey.py") || name.starts_with(target.library + '_')))
      sources.insert(entry.path());
  }
  for (const fs::path& source : sources) key += read_text(source, kLargestSurvey);
  return cache_folder() /
         fmt::format("{}-{:016x}.jsonl", target.library, XXH3_64bits(key.data(), key.size()));
}

std::optional<SurveyReader> read_cached(const fs::path& file) {
  try {
    SurveyReader reader;
    reader.read(read_text(file, kLargestSurvey));
    return reader.apis.empty() ? std::nullopt : std::optional(std::move(reader));
  } catch (const std::exception&) {
    // The cached survey is missing or damaged, so the caller makes a new one.
    return std::nullopt;
  }
}

}  // namespace

std::string_view Surveyed::source() const {
  for (const std::string_view source : kExampleSources) {
    if (std::ranges::count(*examples, source, &Example::source) > 0) return source;
  }
  return kExampleSources.back();
}

fs::path cache_folder() {
  const fs::path base = variable("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const fs::path own = base.empty() ? fs::path(home == nullptr ? "/" : home) / ".cache" : base;
  for (const fs::path& folder :
       {own / "ulpfuzz", fs::temp_directory_path() / fmt::format("ulpfuzz-cache-{}", getuid())}) {
    std::error_code unwritable;
    fs::create_directories(folder, unwritable);
    // A survey says what a campaign calls, so another user must not be able to supply one.
    struct stat status {};
    const bool is_safe =
        folder == own / "ulpfuzz" || (lstat(folder.c_str(), &status) == 0 && status.st_uid == getuid());
    if (is_safe && access(folder.c_str(), W_OK) == 0) return fs::absolute(folder);
  }
  throw EnvironmentError("no folder can hold the cache; set XDG_CACHE_HOME to one that you can write to");
}

std::vector<Surveyed> survey_library(const TargetInfo& target, const std::vector<std::string>& named,
                                     const Dialect& dialect, const fs::path& worker_folder) {
  json rules = dialect.discovery;
  rules.update({{"named", json::array()}, {"records", true}});
  const fs::path file = cache_file(target, rules, worker_folder);
  std::optional<SurveyReader> reader = read_cached(file);
  if (!reader) {
    fmt::print(stderr, "Surveying the APIs of {} {}, once; this takes up to a minute.\n", target.library,
               target.version);
    const std::string text = run_survey(target, rules, worker_folder);
    write_text(file, text);
    reader.emplace().read(text);
  }
  std::vector<std::string> unlisted = named;
  std::erase_if(unlisted, [&](const std::string& api) {
    return std::ranges::count(reader->apis, api, &Surveyed::api) > 0;
  });
  if (!unlisted.empty()) {
    rules.update({{"namespaces", json::array()}, {"named", unlisted}, {"records", false}});
    reader->read(run_survey(target, rules, worker_folder));
  }
  return std::move(reader->apis);
}

std::set<std::string> list_apis(const TargetInfo& target, const Dialect& dialect,
                                const fs::path& worker_folder) {
  json rules = dialect.discovery;
  rules.update({{"named", json::array()}, {"records", false}});
  SurveyReader reader;
  reader.read(run_survey(target, rules, worker_folder));
  std::set<std::string> names;
  for (const Surveyed& each : reader.apis) names.insert(each.api);
  return names;
}

}  // namespace ulpfuzz
