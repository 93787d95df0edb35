#include "engine/cli/settings.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/spec/toml_file.h"

namespace ulpfuzz {
namespace {

constexpr const char* kSubjectSetting = "subject";

// Returns null where the command has no such key.
const FlagInfo* key_named(const Subcommand& command, const std::string& name) {
  const auto found = std::ranges::find_if(
      command.flags, [&](const FlagInfo* each) { return each->is_key() && each->name == name; });
  return found == command.flags.end() ? nullptr : *found;
}

[[noreturn]] void refuse_key(const TomlEntry& entry, const std::string& key, const Subcommand& command,
                             const std::vector<Subcommand>& commands) {
  if (std::ranges::any_of(commands, [&](const Subcommand& each) { return key_named(each, key) != nullptr; }))
    entry.where.fail(fmt::format("{} has no option '{}'; remove it", command.name, key));
  std::set<std::string> keys;
  for (const FlagInfo* flag : command.flags) {
    if (flag->is_key()) keys.insert(flag->name);
  }
  entry.where.fail(
      fmt::format("'{}' is no option; {}", one_line(key, 60), suggestion(key, {keys.begin(), keys.end()})));
}

}  // namespace

void add_setting(Settings& settings, const FlagInfo& flag, FlagValues values) {
  if (flag.is_path() || flag.value_name == "ADDRESS")
    std::ranges::transform(values, values.begin(), expand_home);
  flag.validate(values);
  settings[flag.name] = flag.repeats ? values : FlagValues{values.back()};
}

void read_campaign_file(const std::filesystem::path& file, const std::vector<Subcommand>& commands,
                        Invocation& invocation) {
  const Subcommand fuzz = fuzz_command();
  std::map<std::string, int> lines;
  std::vector<std::string> warnings;
  Settings left_out;
  for (const TomlEntry& entry : read_toml(file)) {
    std::string key = trimmed_lower(fmt::format("{}", fmt::join(entry.path, ".")));
    std::ranges::replace(key, '_', '-');
    const FlagInfo* own = key_named(invocation.command, key);
    const FlagInfo* flag = own != nullptr ? own : key_named(fuzz, key);
    if (flag == nullptr) refuse_key(entry, key, invocation.command, commands);
    if (const auto [first, is_new] = lines.emplace(key, entry.where.line); !is_new)
      entry.where.fail(fmt::format("'{}' is given on line {} too; remove one", key, first->second));
    if (own == nullptr)
      warnings.push_back(fmt::format("{}: {} has no option '{}', so it is left out",
                                     one_line(entry.where.text()), invocation.command.name, key));
    const FlagValues values = flag->repeats ? entry.values : FlagValues{entry.single()};
    try {
      add_setting(own != nullptr ? invocation.settings : left_out, *flag, values);
    } catch (const UserError& error) {
      entry.where.fail(fmt::format("{}: {}", key, error.what()));
    }
  }
  for (const std::string& each : warnings) invocation.host.warn(each);
}

Settings settings_to_store(const Invocation& invocation) {
  Settings stored;
  for (const FlagInfo* flag : invocation.command.flags) {
    if (!invocation.reader().has(*flag)) continue;
    FlagValues values = invocation.settings.at(flag->name);
    if (flag->scope == kPositional) stored[kSubjectSetting].push_back(values.front());
    if (flag->scope != kChangeable && flag->scope != kFixed) continue;
    // The name of a function may be that of an installed package, so it stays as it is.
    if (flag->is_path() && !flag->value_name.ends_with("FUNC")) {
      for (std::string& each : values) {
        if (flag != &kKnownFlag || each != kShippedKnown)
          each = std::filesystem::absolute(each.empty() ? "." : each).lexically_normal();
      }
    }
    stored[flag->name] = std::move(values);
  }
  return stored;
}

bool says_what_to_test(const Invocation& invocation) {
  return std::ranges::any_of(invocation.command.flags, [&](const FlagInfo* each) {
    return each->scope == kFixed && invocation.reader().has(*each);
  });
}

void recall_settings(Settings stored, Invocation& invocation) {
  const Settings asked = settings_to_store(invocation);
  for (const auto& [name, values] : asked) {
    const FlagInfo* flag = key_named(invocation.command, name);
    if (flag != nullptr && flag->scope == kChangeable) continue;
    if (stored.contains(name) && stored[name] == values) continue;
    throw UserError(fmt::format(
        "--resume cannot change {}, which the campaign has {}; leave it as it was, or start anew with "
        "another --out",
        name == kSubjectSetting ? "what is tested" : "--" + name,
        stored.contains(name) ? one_line(fmt::format("as '{}'", fmt::join(stored[name], "', '"))) : "unset"));
  }
  // A new budget takes the place of the whole old one.
  if (asked.contains(kTimeFlag.name) || asked.contains(kCallsFlag.name)) {
    stored.erase(kTimeFlag.name);
    stored.erase(kCallsFlag.name);
  }
  for (auto& [name, values] : stored) {
    const FlagInfo* flag = key_named(invocation.command, name);
    if (flag == nullptr || flag->scope == kOneRun || asked.contains(name)) continue;
    // A stored campaign may have an empty list of ranks, which a campaign file may not.
    if (values.empty() && flag == &kFailOnFlag) values = {"none"};
    if (flag->repeats || !values.empty()) add_setting(invocation.settings, *flag, values);
  }
}

}  // namespace ulpfuzz
