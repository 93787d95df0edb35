#include "engine/triage/known.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/spec/dtype_words.h"
#include "core/spec/toml_file.h"
#include "engine/triage/extent.h"
#include "engine/triage/failure.h"

namespace ulpfuzz {
namespace {

constexpr int kKnownFormat = 1;
const std::vector<std::string> kKnownKeys = {
    "op",        "library", "device",   "modes",      "versions", "oracle", "kind",   "dtypes", "when",
    "arguments", "ceiling", "absolute", "regression", "reason",   "link",   "causes", "apis"};
// A sign comes before any sign that is its prefix, so that ">=" is not read as ">".
const std::vector<std::string> kComparisons = {">=", "<=", "==", "!=", ">", "<"};

template <class Names>
std::string one_of(const std::string& text, const Names& names, const TomlEntry& setting) {
  const std::string word = trimmed_lower(text);
  if (std::ranges::count(names, word) == 0)
    setting.where.fail(fmt::format("'{}' is unknown; {}", one_line(text, 40),
                                   suggestion(word, {names.begin(), names.end()})));
  return word;
}

void read_versions(const TomlEntry& setting, KnownEntry& entry) {
  if (setting.is_number)
    setting.where.fail("as a number, 2.10 is 2.1; put the version in quotes, as in versions = \"2.10\"");
  std::istringstream parts(setting.single());
  for (std::string part; std::getline(parts, part, ',');) {
    part = trimmed_lower(part);
    const auto sign =
        std::ranges::find_if(kComparisons, [&](const std::string& each) { return part.starts_with(each); });
    const std::string number = trimmed_lower(part.substr(sign == kComparisons.end() ? 0 : sign->size()));
    if (number.empty() || number.find_first_not_of("0123456789.") != std::string::npos)
      setting.where.fail(fmt::format("'{}' is no range of versions; write it like \">=2.2, <2.6\"",
                                     one_line(setting.single(), 40)));
    entry.versions.emplace_back(sign == kComparisons.end() ? "==" : *sign, release_of(number));
  }
}

Extended positive_number(const TomlEntry& setting, std::string_view otherwise) {
  char* end = nullptr;
  const Extended number = std::strtold(setting.single().c_str(), &end);
  if (*end != '\0' || !(number > 0)) setting.where.fail(otherwise);
  return number;
}

DType dtype_at(const std::string& text, const Location& where) {
  try {
    return dtype_typed(text);
  } catch (const UserError& error) {
    where.fail(error.what());
  }
}

// Returns the condition with one space on each side of its sign, as a finding spells it.
std::string argument_at(const std::string& text, const Location& where) {
  const std::size_t sign = std::min(text.find_first_of("<="), text.size());
  std::string name;
  std::string value;
  std::istringstream(text.substr(0, sign)) >> name;
  if (sign < text.size()) std::getline(std::istringstream(text.substr(sign + 1)) >> std::ws, value);
  if (name.empty() || value.empty() || (text[sign] == '<' && value != "0"))
    where.fail(fmt::format(R"('{}' will not do; write it like "scale < 0" or "is_causal = true")",
                           one_line(text, 40)));
  return fmt::format("{} {} {}", name, text[sign], value);
}

void read_setting(const std::string& key, const TomlEntry& setting, KnownEntry& entry) {
  const std::map<std::string, std::string*> texts = {{"op", &entry.op},
                                                     {"library", &entry.library},
                                                     {"device", &entry.device},
                                                     {"reason", &entry.reason},
                                                     {"link", &entry.link}};
  if (texts.contains(key))
    *texts.at(key) =
        key == "reason" || key == "link" ? one_line(setting.single(), 400) : trimmed_lower(setting.single());
  if (key == "oracle") entry.oracle = one_of(setting.single(), kOracleNames, setting);
  if (key == "kind") entry.kind = one_of(setting.single(), kSymptomNames, setting);
  if (key == "versions") read_versions(setting, entry);
  if (key == "regression")
    entry.admits_regression = one_of(setting.single(), std::array{"true", "false"}, setting) == "true";
  if (key == "ceiling")
    entry.ceiling = positive_number(setting, "a ceiling is a positive number of ULPs, or inf; give one");
  if (key == "absolute")
    entry.absolute = positive_number(setting, "an absolute error is a positive number; give one");
  for (const std::string& value : setting.values) {
    if (key == "dtypes") entry.dtypes.insert(dtype_at(value, setting.where));
    if (key == "when") entry.when.insert(one_of(value, kConditionNames, setting));
    if (key == "causes") entry.causes.insert(value);
    if (key == "apis") entry.apis.push_back(value);
    if (key == "modes") entry.modes.insert(trimmed_lower(value));
    if (key == "arguments") entry.arguments.insert(argument_at(value, setting.where));
  }
}

bool holds(const std::string& sign, const std::vector<int>& version, const std::vector<int>& bound) {
  if (version == bound) return sign.ends_with('=') && sign != "!=";
  return sign == "!=" || sign.starts_with(version < bound ? '<' : '>');
}

bool is_glob_for(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

bool has_only_apis(const Finding& finding, const std::vector<std::string>& globs) {
  const auto is_listed = [&](const std::string& api) {
    // The last glob that matches decides, and one that starts with '!' leaves the API out.
    bool is_in = false;
    for (const std::string& glob : globs) {
      const bool leaves_out = glob.starts_with('!');
      if (is_glob_for(glob.substr(leaves_out ? 1 : 0), api)) is_in = !leaves_out;
    }
    return is_in;
  };
  return !finding.apis.empty() && std::ranges::all_of(finding.apis, is_listed);
}

// Returns the targets that pass the finding's call and are older than a target that fails it.
std::vector<const TargetInfo*> last_good_targets(const Finding& finding,
                                                 const std::vector<TargetInfo>& targets) {
  std::vector<const TargetInfo*> good;
  for (const TargetInfo& each : targets) {
    const auto fails_later = [&](const TargetInfo& other) {
      return is_older(each, other) && std::ranges::count(finding.failing, other.name) > 0;
    };
    if (std::ranges::count(finding.passing, each.name) > 0 && std::ranges::any_of(targets, fails_later))
      good.push_back(&each);
  }
  return good;
}

// Says why an entry that matches the finding does not cover it. Returns an empty string if it does.
std::string obstacle_of(const KnownEntry& entry, const Finding& finding, DType dtype,
                        const std::vector<TargetInfo>& targets) {
  const std::string where = one_line(entry.where.text());
  const std::vector<const TargetInfo*> good = last_good_targets(finding, targets);
  const auto is_about = [&](const TargetInfo* each) { return entry.is_about(*each); };
  if (!entry.admits_regression && is_regression(finding, targets) &&
      (good.empty() || std::ranges::any_of(good, is_about)))
    return fmt::format(
        "and it passed before, which the entry at {} does not admit without 'regression = true'", where);
  const ErrorSize size = error_in(finding, dtype);
  if (size.ulps > entry.ceiling)
    return fmt::format("and with up to {:.3g} ULP it is past the ceiling of {:g} at {}",
                       static_cast<double>(size.ulps), static_cast<double>(entry.ceiling), where);
  if (size.absolute > entry.absolute)
    return fmt::format("and with up to {:.3g} of absolute error it is past the {:g} at {}",
                       static_cast<double>(size.absolute), static_cast<double>(entry.absolute), where);
  return "";
}

}  // namespace

bool KnownEntry::is_about(const TargetInfo& target) const {
  const std::vector<int> release = release_of(target.version);
  return (library.empty() || library == target.library) &&
         (is_glob_for(device, target.device) || device == target.device.substr(0, target.device.find(':'))) &&
         std::ranges::includes(target.modes, modes) && (!is_shipped || target.modes.size() == modes.size()) &&
         std::ranges::all_of(versions,
                             [&](const auto& each) { return holds(each.first, release, each.second); });
}

bool KnownEntry::is_about(const std::string& op_name, DType dtype) const {
  return is_glob_for(op, op_name) && (dtypes.empty() || dtypes.contains(dtype));
}

bool KnownEntry::is_about(const Finding& finding, DType dtype, const TargetInfo& target) const {
  const auto named = std::ranges::find(kSymptomNames, kind);
  // A misplaced write has several symptoms, and luck decides which of them a run meets first.
  const bool is_same_write = may_be_misplaced_write(finding) && when.contains("strided") &&
                             named != kSymptomNames.end() &&
                             may_be_misplaced_write(static_cast<Symptom>(named - kSymptomNames.begin()));
  return is_about(target) && is_about(finding.signature.op, dtype) &&
         std::ranges::includes(finding.conditions, when) &&
         std::ranges::includes(finding.arguments, arguments) &&
         (causes.empty() || causes.contains(key_of(finding.signature))) &&
         (apis.empty() || has_only_apis(finding, apis)) &&
         (is_same_write || ((oracle.empty() || oracle == name_of(finding.oracle)) &&
                            (kind.empty() || kind == name_of(finding.symptom))));
}

KnownIndex::KnownIndex(const std::vector<KnownEntry>& entries) {
  for (const KnownEntry& entry : entries) {
    if (entry.op.find_first_of("*?[\\") == std::string::npos) {
      by_name_.emplace(entry.op, &entry);
    } else {
      by_glob_.push_back(&entry);
    }
  }
}

std::vector<const KnownEntry*> KnownIndex::about(const std::string& op) const {
  std::vector<const KnownEntry*> entries;
  for (auto [each, end] = by_name_.equal_range(trimmed_lower(op)); each != end; ++each)
    entries.push_back(each->second);
  std::ranges::copy_if(by_glob_, std::back_inserter(entries),
                       [&](const KnownEntry* each) { return is_glob_for(each->op, op); });
  return entries;
}

std::vector<KnownEntry> read_known(const std::filesystem::path& file) {
  return parse_known(read_text(file, kLargestToml), file);
}

std::vector<KnownEntry> read_shipped_known(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> files;
  std::error_code missing;
  for (const auto& each : std::filesystem::directory_iterator(folder, missing)) {
    if (each.path().extension() == ".toml") files.insert(each.path());
  }
  if (files.empty())
    throw EnvironmentError(fmt::format("the shipped known findings are not in {}; install ulpfuzz again",
                                       one_line(folder.string())));
  std::vector<KnownEntry> entries;
  for (const std::filesystem::path& file : files)
    std::ranges::move(read_known(file), std::back_inserter(entries));
  for (KnownEntry& entry : entries) entry.is_shipped = true;
  return entries;
}

std::vector<KnownEntry> parse_known(std::string_view text, const std::filesystem::path& file) {
  std::vector<KnownEntry> entries;
  std::vector<std::set<std::string>> given;
  std::string table;
  for (const TomlEntry& setting : parse_toml(text, file)) {
    const std::string key = trimmed_lower(setting.path.back());
    if (setting.path.size() == 1 && key == "format") {
      if (setting.single() != std::to_string(kKnownFormat))
        setting.where.fail(fmt::format("this ulpfuzz reads format {}; upgrade it", kKnownFormat));
      continue;
    }
    if (setting.path.size() != 3 || trimmed_lower(setting.path.front()) != "known")
      setting.where.fail(fmt::format("'{}' is in no entry; start each with [[known]]", one_line(key, 40)));
    if (std::exchange(table, setting.path[0] + setting.path[1]) != setting.path[0] + setting.path[1]) {
      entries.push_back({setting.where});
      given.emplace_back();
    }
    entries.back().where.line = std::min(entries.back().where.line, setting.where.line);
    if (!given.back().insert(one_of(key, kKnownKeys, setting)).second)
      setting.where.fail(fmt::format("this entry has '{}' twice; remove one", key));
    read_setting(key, setting, entries.back());
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const std::string key : {"op", "reason", "ceiling"}) {
      if (!given[i].contains(key))
        entries[i].where.fail(
            fmt::format("this entry has no '{}'; add it{}", key,
                        key == "ceiling" ? ", in ULPs, or inf for a bug with no size" : ""));
    }
  }
  return entries;
}

bool is_regression(const Finding& finding, const std::vector<TargetInfo>& targets) {
  // An invalid call may have survived by luck.
  return finding.rank == Rank::kRegression || finding.conditions.contains(kPassedBefore) ||
         (finding.rank < Rank::kMisuse && !last_good_targets(finding, targets).empty());
}

void rank_regression(Finding& finding, const std::vector<TargetInfo>& targets) {
  if ((finding.rank == Rank::kWrong || finding.rank == Rank::kEdge) && is_regression(finding, targets))
    finding.rank = Rank::kRegression;
}

void unmark_known(Finding& finding) {
  finding.known.reset();
  std::erase(finding.trigger, std::exchange(finding.obstacle, {}));
}

void mark_known(Finding& finding, const KnownIndex& entries, const std::vector<TargetInfo>& targets) {
  std::vector<const KnownEntry*> of_op = entries.about(finding.signature.op);
  std::ranges::stable_sort(of_op, std::greater{}, &KnownEntry::ceiling);
  const KnownEntry* tightest = nullptr;
  for (const TargetInfo& target : targets) {
    if (std::ranges::count(finding.failing, target.name) == 0) continue;
    for (const DType dtype : finding.dtypes) {
      const auto is_about = [&](const KnownEntry* each) { return each->is_about(finding, dtype, target); };
      const auto widest = std::ranges::find_if(of_op, is_about);
      if (widest == of_op.end()) return;
      const auto covering = std::find_if(widest, of_op.end(), [&](const KnownEntry* each) {
        return is_about(each) && obstacle_of(*each, finding, dtype, targets).empty();
      });
      if (covering == of_op.end())
        return finding.trigger.push_back(finding.obstacle = obstacle_of(**widest, finding, dtype, targets));
      if (tightest == nullptr || (*covering)->ceiling < tightest->ceiling) tightest = *covering;
    }
  }
  if (tightest != nullptr)
    finding.known = tightest->reason + (tightest->link.empty() ? "" : fmt::format(" ({})", tightest->link));
}

}  // namespace ulpfuzz
