#include "engine/report/output_folder.h"

#include <fmt/format.h>

#include "engine/call/error.h"
#include "engine/call/file.h"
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

OutputFolder::OutputFolder(std::optional<fs::path> wanted, Gate gate, Use use)
    : path_(wanted.value_or("ulpfuzz-out")), is_wanted_(wanted.has_value()), gate_(std::move(gate)) {
  std::error_code unreadable;
  if (use == Use::kNew && is_wanted_ && fs::exists(path_, unreadable) &&
      !(fs::is_directory(path_, unreadable) && fs::is_empty(path_, unreadable)))
    refuse_taken(path_);
}

void OutputFolder::create() {
  std::error_code error;
  for (int number = 2; !is_wanted_ && fs::exists(path_, error); ++number)
    path_ = fmt::format("ulpfuzz-out-{}", number);
  for (fs::path each = path_ / "findings"; each.has_relative_path() && !fs::exists(each, error);
       each = each.parent_path())
    made_.push_back(each);
  // Making findings/ claims the folder, so two commands cannot share it.
  if (fs::create_directories(path_ / "findings", error)) return;
  if (!error) refuse_taken(path_);
  throw UserError(fmt::format("cannot create {}: {}; name another folder with --out",
                              one_line(path_.string()), error.message()));
}

void OutputFolder::abandon() const {
  std::error_code not_empty;
  for (const fs::path& each : made_) fs::remove(each, not_empty);
}

void OutputFolder::write(const Report& report) {
  std::error_code shown_by_writing;
  fs::create_directory(path_ / "findings", shown_by_writing);
  for (const Finding& finding : report.findings) {
    const fs::path script = path_ / "findings" / (finding.id + ".py");
    const fs::path saved = path_ / "findings" / (finding.id + ".json");
    if (!finding.reproducer.empty() && !fs::exists(script, shown_by_writing))
      write_text(script, finding.reproducer);
    if (has_case(finding) && !fs::exists(saved, shown_by_writing)) write_text(saved, case_text(finding));
  }
  const std::string json = report_json(report, gate_);
  write_text(path_ / "report.html", page_html(report, gate_, json));
  write_text(path_ / "report.json", json);
}

}  // namespace ulpfuzz
