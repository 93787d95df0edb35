#include "engine/app/foreign_campaign.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/installer.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/process.h"

namespace ulpfuzz {
namespace {

// A description can bind any function, and so is code too.
constexpr std::array kNamingCodeOrFiles = {"import", "path", "descriptions", "ref", "junit"};

// The Python that the user has chosen already, if `named` is it or its environment. It goes by its own path,
// since a Python that is started through a link reads the settings beside that link.
std::string trusted_python(const std::filesystem::path& named, const Host& host) {
  std::vector<std::filesystem::path> pythons = {host.python, on_path({"python3", "python"}).value_or("")};
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(environments_folder(), missing))
    pythons.push_back(entry.path() / "bin" / "python");
  for (const std::filesystem::path& python : pythons) {
    const bool is_it =
        equivalent(named, python, missing) && equivalent(named.parent_path(), python.parent_path(), missing);
    if (is_program(python) && (is_it || equivalent(named / "bin", python.parent_path(), missing)))
      return python;
  }
  return "";
}

// By each target's name. Returns false where one names a Python that is not trusted.
bool choose_pythons(const std::vector<std::string>& targets, Options& options, bool are_given) {
  const std::vector<std::string> libraries = known_libraries(data_folder() / "configs");
  for (const std::string& target : targets) {
    const TargetSpec spec = parse_target(target, libraries);
    if (spec.environment.empty()) continue;
    options.pythons.erase(target);
    std::error_code missing;
    if (are_given || (spec.is_by_version() && !std::filesystem::exists(spec.environment, missing))) continue;
    if ((options.pythons[target] = trusted_python(expand_home(spec.environment), options.host)).empty())
      return false;
  }
  return true;
}

}  // namespace

std::string place_of(const std::filesystem::path& database) {
  struct statx status {};
  if (statx(AT_FDCWD, database.c_str(), AT_SYMLINK_NOFOLLOW, STATX_UID | STATX_INO | STATX_BTIME, &status) !=
          0 ||
      status.stx_uid != geteuid())
    return "";
  return fmt::format("{} {}.{:09}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

void distrust(CampaignState& stored, Options& options) {
  std::vector<std::string> flags;
  const auto require_given = [&](const std::string& name) {
    const auto values = stored.settings.find(name);
    if (values == stored.settings.end() || options.given.contains(name)) return;
    for (const std::string& value : values->second)
      flags.push_back(fmt::format("--{} '{}'", name, one_line(value)));
  };
  for (const TargetInfo& target : stored.report.targets)
    options.pythons[target.name] = trusted_python(target.python, options.host);
  const auto targets = stored.settings.find("target");
  choose_pythons(options.targets, options, true);
  if (options.targets.empty() && targets != stored.settings.end() &&
      !choose_pythons(targets->second, options, false))
    require_given("target");
  for (const char* name : kNamingCodeOrFiles) require_given(name);
  // Only a survey tells whether a name is safe to call, and the host of a cluster's campaign makes none.
  if (!options.cluster.empty()) require_given("api");
  options.has_foreign_apis = !options.given.contains("api");
  if (!flags.empty())
    throw UserError(
        fmt::format("this folder is not known to be where you started its campaign, and it names code to run "
                    "or a file to "
                    "write; repeat {} if you mean them, or add --trust",
                    fmt::join(flags, " ")));
  for (TargetInfo& target : stored.report.targets) target.python = options.pythons[target.name];
  std::error_code missing;
  for (auto& [target, objects] : stored.code)
    std::erase_if(objects, [&](const auto& each) { return std::filesystem::is_other(each.first, missing); });
}

}  // namespace ulpfuzz
