#include "engine/app/campaign_folder.h"

#include <fmt/format.h>

#include <random>

#include "engine/app/foreign_campaign.h"
#include "engine/app/settings.h"
#include "engine/call/error.h"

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

}  // namespace

CampaignFolder::CampaignFolder(const std::string& command, Options& options) : command_(command) {
  if (options.resumes && command.empty())
    throw UserError("a comparison of a script cannot be resumed; leave --resume out");
  std::error_code missing;
  if (options.resumes && !options.out && std::filesystem::exists("ulpfuzz-out-2", missing))
    throw UserError("there are several campaigns here; name the one to resume with --out");
  if (options.resumes && !options.out) options.out = "ulpfuzz-out";
  if (options.out && clear_if_unstarted(*options.out) && std::exchange(options.resumes, false) &&
      !says_what_to_test(options))
    throw UserError(
        fmt::format("{} has no campaign to resume, since no run got as far as saving its options; repeat the "
                    "first command",
                    one_line(options.out->string())));
  if (options.resumes) {
    open(options);
  } else {
    create(options);
  }
}

CampaignFolder::~CampaignFolder() {
  if (!is_kept_) abandon();
}

void CampaignFolder::open(Options& options) {
  const std::filesystem::path folder = *options.out;
  std::error_code missing;
  if (!exists(folder / kDatabaseName, missing))
    throw UserError(
        fmt::format("{} has no {}, and so no campaign to resume; name the folder of one with --out, "
                    "or leave --resume out",
                    one_line(folder.string()), kDatabaseName));
  const std::string place = place_of(folder / kDatabaseName);
  if (!options.trusts_folder) refuse_links_out(folder, {kDatabaseName});
  earlier_ = load_state(database_.emplace(folder / kDatabaseName, Database::Access::kWrite));
  if (earlier_.command != command_)
    throw UserError(fmt::format("{} is a campaign of 'ulpfuzz {}'; resume it with that command",
                                one_line(folder.string()), one_line(earlier_.command)));
  if (!options.trusts_folder && (place.empty() || earlier_.settings[kPlaceSetting] != std::vector{place})) {
    refuse_links_out(folder, {"findings", "coverage"});
    distrust(earlier_, options);
  }
  recall_settings(earlier_.settings, options);
  for (const TargetInfo& target : earlier_.report.targets) options.pythons[target.name] = target.python;
  settings_ = settings_of(options);
  settings_[kPlaceSetting] = {place};
  files_.emplace(folder, options.gate, OutputFolder::Use::kAgain);
  is_kept_ = true;
}

void CampaignFolder::create(Options& options) {
  files_.emplace(options.out, options.gate);
  options.seed = options.seed.value_or(std::random_device{}());
  options.given["seed"] = {std::to_string(*options.seed)};
  settings_ = settings_of(options);
  earlier_.report.seed = *options.seed;
  files_->create();
  // A recording holds the script's numbers and strings, and may hold its tensors.
  if (command_.empty()) return files_->keep_private();
  try {
    // Now, so that a campaign that is killed while its library loads can be resumed too.
    database_.emplace(path() / kDatabaseName, Database::Access::kCreate);
    settings_[kPlaceSetting] = {place_of(path() / kDatabaseName)};
    std::tie(earlier_.command, earlier_.settings) = std::tie(command_, settings_);
    save_state(*database_, earlier_);
  } catch (const Unable& error) {
    abandon();
    throw Unable(fmt::format("{}; make room, or name another folder with --out", error.what()));
  } catch (...) {
    abandon();
    throw;
  }
}

void CampaignFolder::abandon() {
  database_.reset();
  std::error_code missing;
  remove(path() / kDatabaseName, missing);
  files_->abandon();
}

void CampaignFolder::with_remedy(const std::function<void()>& write) const {
  try {
    write();
  } catch (const Unable& error) {
    if (!database_) throw;
    throw Unable(
        fmt::format("{}; every finding shown is saved, so make room and go on with --resume", error.what()));
  }
}

void CampaignFolder::save(CampaignState& state) {
  std::tie(state.command, state.settings) = std::tie(command_, settings_);
  if (database_) with_remedy([&] { save_state(*database_, state); });
}

bool CampaignFolder::save_findings(const std::vector<Finding>& findings) {
  if (database_) with_remedy([&] { ulpfuzz::save_findings(*database_, findings); });
  return std::exchange(finding_count_, findings.size()) != findings.size();
}

void CampaignFolder::write(const Report& report) {
  with_remedy([&] { files_->write(report); });
}

}  // namespace ulpfuzz
