#include "engine/cli/foreign_campaign.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <fstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

// Returns whether the file was on this host before the folder came: it lies outside the folder, and is the
// user's or root's.
bool is_users_own(const fs::path& named, const fs::path& folder) {
  std::error_code missing;
  const fs::path real = canonical(named, missing);
  struct stat status {};
  return !missing && !is_inside(real, folder) && !is_inside(absolute(named).parent_path(), folder) &&
         stat(real.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

// Returns the Python that `named` is, or whose environment it is. It is empty for a script or any other
// program, which could do anything with a worker's arguments, unless it is the Python that the user has
// chosen already.
std::string trusted_python(const fs::path& named, const fs::path& folder, const Host& host) {
  std::error_code missing;
  const fs::path python = is_directory(named, missing) ? named / "bin" / "python" : named;
  for (const fs::path& chosen : {fs::path(host.python), on_path({"python3", "python"}).value_or("")}) {
    if (!chosen.empty() && python == chosen) return python;
  }
  std::array<char, 4> magic{};
  if (is_program(python)) std::ifstream(python, std::ios::binary).read(magic.data(), magic.size());
  const bool is_interpreter = std::string_view(magic.data(), magic.size()) == "\177ELF" &&
                              canonical(python, missing).filename().string().starts_with("python");
  // A Python that is started through a link reads the settings beside that link.
  return is_interpreter && is_users_own(python, folder) && is_users_own(python.parent_path(), folder) ? python
                                                                                                      : "";
}

// Returns false where one of the stored targets names a Python that is not trusted.
bool choose_pythons(const FlagValues& targets, const fs::path& folder, const Host& host, Pythons& pythons) {
  for (const std::string& target : targets) {
    const TargetSpec spec = parse_target_spec(target);
    if (spec.environment.empty()) continue;
    pythons.erase(target);
    if (std::error_code missing; spec.is_by_version() && !fs::exists(spec.environment, missing)) continue;
    if ((pythons[target] = trusted_python(expand_home(spec.environment), folder, host)).empty()) return false;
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

Pythons distrust(CampaignState& stored, const Settings& given, const fs::path& folder, const Host& host) {
  std::vector<std::string> flags;
  const auto require_given = [&](const std::string& name) {
    const auto values = stored.settings.find(name);
    if (values == stored.settings.end() || given.contains(name)) return;
    for (const std::string& value : values->second)
      flags.push_back(fmt::format("--{} '{}'", name, one_line(value)));
  };
  Pythons pythons;
  for (const TargetInfo& target : stored.report.targets)
    pythons[target.name] = trusted_python(target.python, folder, host);
  const std::vector<TargetSpec> named = OptionReader{&given}(kTargetFlag);
  for (const TargetSpec& spec : named) {
    if (!spec.environment.empty()) pythons.erase(spec.text);
  }
  if (named.empty() && stored.settings.contains("target") &&
      !choose_pythons(stored.settings["target"], folder, host, pythons))
    require_given("target");
  const auto require_unless = [&](const std::string& name, const auto& is_trusted) {
    const auto values = stored.settings.find(name);
    if (values != stored.settings.end() && !std::ranges::all_of(values->second, is_trusted))
      require_given(name);
  };
  // A description can bind any function, and so is code too. A module to import is looked for only in the
  // environment and in these folders.
  const auto is_own = [&](const std::string& path) { return is_users_own(path, folder); };
  require_unless("descriptions", is_own);
  require_unless("path", is_own);
  require_unless("ref", [&](const std::string& name) { return is_own(name.substr(0, name.rfind(':'))); });
  require_unless("junit", [&](const std::string& file) { return is_inside(file, fs::current_path()); });
  // Only a survey tells whether a name is safe to call, and the host of a cluster's campaign makes none.
  if (given.contains("cluster")) require_given("api");
  if (!flags.empty())
    throw UserError(
        fmt::format("this folder is not known to be where you started its campaign, and it names code to run "
                    "or a file to write; repeat {} if you mean them, or add --trust",
                    fmt::join(flags, " ")));
  for (TargetInfo& target : stored.report.targets) target.python = pythons[target.name];
  std::error_code missing;
  for (auto& [target, objects] : stored.code)
    std::erase_if(objects, [&](const auto& each) { return std::filesystem::is_other(each.first, missing); });
  return pythons;
}

}  // namespace ulpfuzz
