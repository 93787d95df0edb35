#include "engine/triage/known.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "engine/call/error.h"
#include "engine/spec/toml_file.h"
#include "engine/triage/cause.h"

namespace ulpfuzz {
namespace {

constexpr int kKnownFormat = 1;
const std::vector<std::string> kKnownKeys = {"op",   "library", "device", "modes",   "versions", "oracle",
                                             "kind", "dtypes",  "when",   "ceiling", "reason",   "link"};
// The longer before those that they start with.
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
  std::vector<std::string> dtypes;
  for (const DType dtype : kAllDTypes) dtypes.emplace_back(name_of(dtype));
  for (const std::string& value : setting.values) {
    if (key == "dtypes") entry.dtypes.insert(dtype_named(one_of(value, dtypes, setting)).value());
    if (key == "when") entry.when.insert(one_of(value, kConditionNames, setting));
    if (key == "modes") entry.modes.insert(trimmed_lower(value));
  }
  if (key != "ceiling") return;
  char* end = nullptr;
  entry.ceiling = std::strtold(setting.single().c_str(), &end);
  if (*end != '\0' || !(entry.ceiling > 0))
    setting.where.fail("a ceiling is a positive number of ULPs, or inf; give one");
}

bool holds(const std::string& sign, const std::vector<int>& version, const std::vector<int>& bound) {
  if (version == bound) return sign.ends_with('=') && sign != "!=";
  return sign == "!=" || sign.starts_with(version < bound ? '<' : '>');
}

bool is_glob_for(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

bool KnownEntry::is_about(const TargetInfo& target) const {
  const std::vector<int> release = release_of(target.version);
  return (library.empty() || library == target.library) &&
         (is_glob_for(device, target.device) || device == target.device.substr(0, target.device.find(':'))) &&
         std::ranges::includes(target.modes, modes) && std::ranges::all_of(versions, [&](const auto& each) {
           return holds(each.first, release, each.second);
         });
}

bool KnownEntry::is_about(const std::string& op_name, DType dtype) const {
  return is_glob_for(op, op_name) && (dtypes.empty() || dtypes.contains(dtype));
}

bool KnownEntry::is_about(const Finding& finding, DType dtype, const TargetInfo& target) const {
  const auto named = std::ranges::find(kSymptomNames, kind);
  // Which of its symptoms a run meets first is luck.
  const bool is_same_write = may_be_misplaced_write(finding) && when.contains("strided") &&
                             named != kSymptomNames.end() &&
                             may_be_misplaced_write(static_cast<Symptom>(named - kSymptomNames.begin()));
  return is_about(target) && is_about(finding.op, dtype) && std::ranges::includes(finding.conditions, when) &&
         (is_same_write || ((oracle.empty() || oracle == name_of(finding.verdict.oracle)) &&
                            (kind.empty() || kind == name_of(finding.verdict.symptom))));
}

std::vector<KnownEntry> read_known(const std::filesystem::path& file) {
  std::vector<KnownEntry> entries;
  std::vector<std::set<std::string>> given;
  std::string table;
  for (const TomlEntry& setting : read_toml(file)) {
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
    read_setting(*given.back().insert(one_of(key, kKnownKeys, setting)).first, setting, entries.back());
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const std::string key : {"op", "reason", "ceiling"}) {
      if (!given[i].contains(key))
        entries[i].where.fail(
            fmt::format("this entry has no '{}'; add it{}", key,
                        key == "ceiling" ? ", in ULPs, or inf for a fault with no size" : ""));
    }
  }
  return entries;
}

void mark_known(Finding& finding, const std::vector<KnownEntry>& entries,
                const std::vector<TargetInfo>& targets) {
  constexpr std::string_view kPastCeiling = "and with up to ";
  const KnownEntry* tightest = nullptr;
  for (const TargetInfo& target : targets) {
    if (std::ranges::count(finding.failing, target.name) == 0) continue;
    for (const DType dtype : finding.dtypes) {
      const KnownEntry* widest = nullptr;
      for (const KnownEntry& entry : entries) {
        if (entry.is_about(finding, dtype, target) && (widest == nullptr || entry.ceiling > widest->ceiling))
          widest = &entry;
      }
      if (widest == nullptr) return;
      if (tightest == nullptr || widest->ceiling < tightest->ceiling) tightest = widest;
    }
  }
  if (tightest == nullptr) return;
  std::erase_if(finding.trigger, [&](const std::string& each) { return each.starts_with(kPastCeiling); });
  if (finding.worst_ulps <= tightest->ceiling) {
    finding.known = tightest->reason + (tightest->link.empty() ? "" : fmt::format(" ({})", tightest->link));
    return;
  }
  finding.trigger.push_back(fmt::format("{}{:.3g} ULP it is past the ceiling of {:g} at {}", kPastCeiling,
                                        static_cast<double>(finding.worst_ulps),
                                        static_cast<double>(tightest->ceiling),
                                        one_line(tightest->where.text())));
}

}  // namespace ulpfuzz
