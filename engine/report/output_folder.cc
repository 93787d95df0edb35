#include "engine/report/output_folder.h"

#include <fmt/format.h>

#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/report_json.h"
#include "engine/store/saved_case.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_taken(const fs::path& path) {
  throw UserError(fmt::format("{} already exists and is not an empty folder; name a new one with --out",
                              one_line(path.string())));
}

}  // namespace

OutputFolder::OutputFolder(std::optional<fs::path> wanted)
    : path_(wanted.value_or("ulpfuzz-out")), is_wanted_(wanted.has_value()) {
  std::error_code unreadable;
  if (is_wanted_ && fs::exists(path_, unreadable) &&
      !(fs::is_directory(path_, unreadable) && fs::is_empty(path_, unreadable)))
    refuse_taken(path_);
}

void OutputFolder::create() {
  std::error_code error;
  for (int number = 2; !is_wanted_ && fs::exists(path_, error); ++number)
    path_ = fmt::format("ulpfuzz-out-{}", number);
  // Making findings/ claims the folder, so two commands cannot share it.
  if (fs::create_directories(path_ / "findings", error)) return;
  if (!error) refuse_taken(path_);
  throw UserError(fmt::format("cannot create {}: {}; name another folder with --out",
                              one_line(path_.string()), error.message()));
}

void OutputFolder::write(const Report& report) {
  for (const Finding& finding : report.findings) {
    if (!written_.insert(finding.id).second) continue;
    write_text(path_ / "findings" / (finding.id + ".py"), finding.reproducer);
    if (finding.saved) write_text(path_ / "findings" / (finding.id + ".json"), case_json(*finding.saved));
  }
  write_text(path_ / "report.json", report_json(report));
}

}  // namespace ulpfuzz
