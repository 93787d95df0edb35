#include "engine/app/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"

namespace ulpfuzz {
namespace {

constexpr std::array kOfOneRun = {"out", "resume", "trust", "cluster"};
constexpr std::array kPathOptions = {"descriptions", "known", "junit", "path", "replay"};
// They say how long and how fast it runs, and what is made of its findings, and so leave its state true.
constexpr std::array kChangeable = {"time",  "calls",       "jobs",    "timeout", "memory",        "known",
                                    "junit", "save-corpus", "fail-on", "sass",    "allow-unjudged"};

bool is_among(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

Settings settings_of(const Options& options) {
  Settings settings = options.given;
  for (const char* name : kOfOneRun) settings.erase(name);
  for (auto& [name, values] : settings) {
    for (std::string& each : values) {
      if (is_among(kPathOptions, name))
        each = std::filesystem::absolute(each.empty() ? "." : each).lexically_normal();
    }
  }
  return settings;
}

bool says_what_to_test(const Options& options) {
  return std::ranges::any_of(settings_of(options), [](const auto& each) {
    return each.first != "subject" && !is_among(kChangeable, each.first);
  });
}

void recall_settings(Settings stored, Options& options) {
  const Settings asked = settings_of(options);
  for (const char* name : kOfOneRun) stored.erase(name);
  for (const auto& [name, values] : asked) {
    if (is_among(kChangeable, name) || (stored.contains(name) && stored[name] == values)) continue;
    throw UserError(fmt::format(
        "--resume cannot change {}, which the campaign has {}; leave it as it was, or start anew with "
        "another --out",
        name == "subject" ? "what is tested" : "--" + name,
        stored.contains(name) ? one_line(fmt::format("as '{}'", fmt::join(stored[name], "', '"))) : "unset"));
  }
  // A new budget takes the place of the whole old one.
  if (asked.contains("time") || asked.contains("calls")) {
    stored.erase("time");
    stored.erase("calls");
  }
  for (const OptionKind& kind : option_kinds()) {
    const auto values = stored.find(std::string(kind.name));
    if (values == stored.end() || asked.contains(values->first)) continue;
    // A stored campaign may have an empty list of ranks, which a campaign file may not.
    if (values->second.empty() && kind.name == "fail-on") values->second = {"none"};
    if (kind.repeats || !values->second.empty()) give(options, kind, values->second);
  }
}

}  // namespace ulpfuzz
