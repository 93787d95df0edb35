#include "engine/cli/campaign_folder.h"

#include <fmt/format.h>

#include <random>

#include "core/base/error.h"
#include "engine/cli/foreign_campaign.h"
#include "engine/cli/settings.h"

namespace ulpfuzz {
namespace {

const std::string kJournalName = std::string(kDatabaseName) + "-journal";

// A run that is killed before its first save leaves a folder that holds nothing. Returns whether this is one.
bool clear_if_unstarted(const std::filesystem::path& folder) {
  const FolderLock lock(folder);
  std::error_code missing;
  if (lock.is_taken() || !holds_only(folder, {std::string(kDatabaseName), kJournalName}) ||
      (exists(folder / kDatabaseName, missing) && !Database::is_blank(folder / kDatabaseName)))
    return false;
  remove(folder / kJournalName, missing);
  remove(folder / kDatabaseName, missing);
  return true;
}

CampaignStart open_campaign(const std::filesystem::path& folder, bool is_trusted, Invocation& invocation) {
  std::error_code missing;
  if (!exists(folder / kDatabaseName, missing))
    throw UserError(
        fmt::format("{} has no {}, and so no campaign to resume; name the folder of one with --out, "
                    "or leave --resume out",
                    one_line(folder.string()), kDatabaseName));
  const std::string place = place_of(folder / kDatabaseName);
  if (!is_trusted) refuse_links_out(folder, {kDatabaseName});
  CampaignStart start{.database =
                          std::make_unique<Database>(folder / kDatabaseName, Database::Access::kWrite)};
  CampaignState& state = start.state = load_state(*start.database);
  if (state.command != invocation.command.name)
    throw UserError(fmt::format("{} is a campaign of 'ulpfuzz {}'; resume it with that command",
                                one_line(folder.string()), one_line(state.command)));
  if (!is_trusted && (place.empty() || state.settings[kPlaceSetting] != std::vector{place})) {
    refuse_links_out(folder, {"findings", "coverage"});
    start.pythons = distrust(state, invocation.settings, folder, invocation.host);
    if (!invocation.reader().has(kApiFlag)) start.discovery = Discovery::kListed;
  }
  recall_settings(state.settings, invocation);
  for (const TargetInfo& target : state.report.targets) start.pythons[target.name] = target.python;
  state.settings = settings_to_store(invocation);
  state.settings[kPlaceSetting] = {place};
  return start;
}

}  // namespace

CampaignStart prepare_campaign(const std::string& command, Invocation& invocation) {
  const ResumeOptions options{invocation.reader()};
  if (options.resumes && command.empty())
    throw UserError("a comparison of a script cannot be resumed; leave --resume out");
  if (std::error_code missing; options.resumes &&
                               invocation.settings.try_emplace(kOutFlag.name, 1, "ulpfuzz-out").second &&
                               std::filesystem::exists("ulpfuzz-out-2", missing))
    throw UserError("there are several campaigns here; name the one to resume with --out");
  const std::optional<std::filesystem::path> folder = invocation.reader().find(kOutFlag);
  const bool is_unstarted = folder && clear_if_unstarted(*folder);
  if (options.resumes && !is_unstarted) return open_campaign(*folder, options.trusts_folder, invocation);
  if (options.resumes && !says_what_to_test(invocation))
    throw UserError(
        fmt::format("{} has no campaign to resume, since no run got as far as saving its options; repeat the "
                    "first command",
                    one_line(folder->string())));
  const std::uint64_t seed = invocation.reader()(kSeedFlag, std::random_device{}());
  invocation.settings[kSeedFlag.name] = {std::to_string(seed)};
  return {{.command = command, .settings = settings_to_store(invocation), .report = {seed}}};
}

CampaignFolder::CampaignFolder(CampaignStart start, const OutputOptions& options)
    : is_resumed_(start.database != nullptr),
      files_(options.folder, options.gate, is_resumed_ ? OutputFolder::Use::kAgain : OutputFolder::Use::kNew),
      start_(std::move(start)) {
  if (is_resumed_) return;
  files_.create();
  if (command_.empty()) {
    // A recording holds the script's numbers and strings, and may hold its tensors.
    files_.keep_private();
    return;
  }
  try {
    // The database is saved now, so that a campaign that is killed while its library loads can be resumed.
    start_.database = std::make_unique<Database>(path() / kDatabaseName, Database::Access::kCreate);
    settings_[kPlaceSetting] = {place_of(path() / kDatabaseName)};
    start_.state.settings = settings_;
    save_state(*start_.database, start_.state);
  } catch (const EnvironmentError& error) {
    abandon();
    throw EnvironmentError(fmt::format("{}; make room, or name another folder with --out", error.what()));
  } catch (...) {
    abandon();
    throw;
  }
}

CampaignFolder::~CampaignFolder() {
  if (!is_kept_) abandon();
}

void CampaignFolder::abandon() {
  start_.database.reset();
  std::error_code missing;
  remove(path() / kDatabaseName, missing);
  files_.abandon();
}

void CampaignFolder::with_remedy(const std::function<void()>& write) const {
  try {
    write();
  } catch (const EnvironmentError& error) {
    if (!start_.database) throw;
    throw EnvironmentError(
        fmt::format("{}; every finding shown is saved, so make room and go on with --resume", error.what()));
  }
}

void CampaignFolder::save(CampaignState& state) {
  std::tie(state.command, state.settings) = std::tie(command_, settings_);
  if (start_.database) with_remedy([&] { save_state(*start_.database, state); });
}

bool CampaignFolder::save_findings(const std::vector<Finding>& findings) {
  if (start_.database) with_remedy([&] { ulpfuzz::save_findings(*start_.database, findings); });
  return std::exchange(finding_count_, findings.size()) != findings.size();
}

void CampaignFolder::write(const Results& results) {
  with_remedy([&] { files_.write(results); });
}

}  // namespace ulpfuzz
