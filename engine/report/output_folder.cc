#include "engine/report/output_folder.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/report/page.h"
#include "engine/report/report_json.h"
#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_taken(const fs::path& path) {
  std::error_code missing;
  throw UserError(fmt::format(
      "{} already exists and is not an empty folder; name a new one with --out{}", one_line(path.string()),
      fs::exists(path / kDatabaseName, missing) ? ", or go on with its campaign by --resume" : ""));
}

}  // namespace

bool holds_only(const fs::path& folder, const std::set<std::string>& names) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    const bool is_spare =
        name == "findings" ? entry.is_directory() && fs::is_empty(entry, unreadable) : names.contains(name);
    if (!is_spare || entry.is_symlink()) return false;
  }
  return !unreadable;
}

OutputFolder::OutputFolder(std::optional<fs::path> wanted, Gate gate, Use use)
    : path_(wanted.value_or("ulpfuzz-out")), is_wanted_(wanted.has_value()), gate_(std::move(gate)) {
  std::error_code unreadable;
  if (use == Use::kNew && is_wanted_ && fs::exists(path_, unreadable) && !holds_only(path_))
    refuse_taken(path_);
}

void OutputFolder::create() {
  std::error_code error;
  for (int number = 2; !is_wanted_ && fs::exists(path_, error); ++number)
    path_ = fmt::format("ulpfuzz-out-{}", number);
  for (fs::path each = path_ / "findings"; each.has_relative_path() && !fs::exists(each, error);
       each = each.parent_path())
    made_.push_back(each);
  // The lock claims the folder, so two commands cannot share it.
  fs::create_directories(path_, error);
  if (!error && (lock_.emplace(path_).is_taken() ||
                 !(fs::create_directory(path_ / "findings", error) || error || holds_only(path_))))
    refuse_taken(path_);
  if (!error) return;
  if (error == std::errc::no_space_on_device || error.value() == EDQUOT)
    throw EnvironmentError(fmt::format("cannot create {}: {}; make room, or name another folder with --out",
                                       one_line(path_.string()), error.message()));
  throw UserError(fmt::format("cannot create {}: {}; name another folder with --out",
                              one_line(path_.string()), error.message()));
}

void OutputFolder::keep_private() const {
  // Some file systems have no modes.
  std::error_code unsupported;
  fs::permissions(path_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, unsupported);
}

void OutputFolder::abandon() const {
  std::error_code not_empty;
  for (const fs::path& each : made_) fs::remove(each, not_empty);
}

void OutputFolder::write(const Results& results) {
  std::error_code shown_by_writing;
  if (results.script ||
      !std::ranges::all_of(results.findings, [](const Finding& each) { return each.sources.empty(); }))
    keep_private();
  fs::create_directory(path_ / "findings", shown_by_writing);
  for (const Finding& finding : results.findings) {
    const fs::path script = path_ / "findings" / (finding.id + ".py");
    const fs::path saved = path_ / "findings" / (finding.id + ".json");
    if (!finding.reproducer.empty() && !fs::exists(script, shown_by_writing))
      write_text(script, finding.reproducer);
    if (has_case(finding) && !fs::exists(saved, shown_by_writing)) write_text(saved, case_text(finding));
  }
  const std::string json = report_json(results, gate_);
  write_text(path_ / "report.html", page_html(results, gate_, json));
  write_text(path_ / "report.json", json);
}

}  // namespace ulpfuzz
