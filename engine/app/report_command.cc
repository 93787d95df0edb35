#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/drafts.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

void print_issue(const std::vector<SavedFinding>& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &SavedFinding::id);
  std::vector<std::string> ids;
  for (const SavedFinding& each : findings) ids.push_back(each.id);
  if (found == findings.end())
    throw UserError(fmt::format("there is no finding '{}'; {}", one_line(id, 60),
                                suggestion(id, ids, "'ulpfuzz report DIR' lists them")));
  const std::filesystem::path configs = data_folder() / "configs";
  const std::string& library = found->failing.front().library;
  const bool has_dialect = std::ranges::count(known_libraries(configs), library) > 0;
  fmt::print("{}", issue_draft(*found, has_dialect ? load_dialect(configs / "dialects" / (library + ".toml"))
                                                   : Dialect{}));
}

// What the file holds already stays as it is.
void add_known(const std::vector<SavedFinding>& findings, const std::filesystem::path& file) {
  std::error_code missing;
  std::string text =
      "# Findings that do not fail a run. Give each its real reason, and a link.\nformat = 1\n";
  if (exists(file, missing)) {
    read_known(file);
    text = read_text(file, 1U << 20U);
    if (!text.ends_with('\n')) text += '\n';
  }
  int added = 0;
  for (const SavedFinding& finding : findings) {
    const std::string entries = known_entries(finding);
    if (finding.rank == "suspect" || finding.is_known || text.find(entries) != std::string::npos) continue;
    text += entries;
    ++added;
  }
  write_text(file, text);
  fmt::print("Added {} findings to {}.\n", added, one_line(file.string()));
}

}  // namespace

int report_command(const ReportRequest& request) {
  std::vector<SavedFinding> findings;
  for (const std::string& folder : request.folders) {
    for (SavedFinding& each : read_findings(folder)) findings.push_back(std::move(each));
  }
  if (!request.issue.empty()) print_issue(findings, request.issue);
  if (!request.known_file.empty()) add_known(findings, request.known_file);
  if (!request.issue.empty() || !request.known_file.empty()) return kExitClean;
  std::vector<std::vector<std::string>> rows = {{"RANK", "ID", "DTYPE", "WHAT IS WRONG"}};
  for (const SavedFinding& each : findings)
    rows.push_back({each.is_known ? "known" : one_line(each.rank), one_line(each.id), one_line(each.dtype),
                    one_line(each.summary, 400)});
  fmt::print("{}", findings.empty() ? "There are no findings.\n" : table_text(rows));
  return kExitClean;
}

}  // namespace ulpfuzz
