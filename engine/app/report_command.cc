#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/known_warnings.h"
#include "engine/app/merged_folders.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/drafts.h"
#include "engine/report/junit.h"
#include "engine/report/merge.h"
#include "engine/report/terminal.h"
#include "engine/spec/toml_file.h"

namespace ulpfuzz {
namespace {

void print_issue(const Report& report, const std::string& id) {
  const auto found = std::ranges::find(report.findings, id, &Finding::id);
  std::vector<std::string> ids;
  for (const Finding& each : report.findings) ids.push_back(each.id);
  if (found == report.findings.end())
    throw UserError(fmt::format("there is no finding '{}'; {}", one_line(id, 60),
                                suggestion(id, ids, "'ulpfuzz report DIR' lists them")));
  const std::filesystem::path configs = data_folder() / "configs";
  const std::string& library =
      std::ranges::find(report.targets, found->failing.front(), &TargetInfo::name)->library;
  const bool has_dialect = std::ranges::count(known_libraries(configs), library) > 0;
  fmt::print("{}",
             issue_draft(*found, report.targets,
                         has_dialect ? load_dialect(configs / "dialects" / (library + ".toml")) : Dialect{}));
}

// Adds the findings that neither the file nor `known` covers. What the file holds already stays as it is.
void add_known(const Report& report, const std::filesystem::path& file, std::vector<KnownEntry> known) {
  std::error_code missing;
  std::string text =
      "# Findings that do not fail a run. Give each its real reason, and a link.\nformat = 1\n";
  if (is_regular_file(file, missing) && !equivalent(file, "/dev/stdout", missing)) {
    text = read_text(file, kLargestToml);
    std::ranges::move(parse_known(text, file), std::back_inserter(known));
    if (!text.ends_with('\n')) text += '\n';
  }
  const KnownIndex index(known);
  int added = 0;
  for (Finding finding : report.findings) {
    unmark_known(finding);
    const std::string entries = known_entries(finding, report.targets);
    mark_known(finding, index, report.targets);
    if (finding.rank == Rank::kSuspect || finding.known) continue;
    text += entries;
    ++added;
  }
  if (text.size() > kLargestToml)
    throw UserError(
        fmt::format("with {} more findings, {} would be past the limit of 1 MiB, so it is unchanged; write a "
                    "file for each "
                    "shard or --api, and repeat --known",
                    added, one_line(file.string())));
  // A file that lists its entries inline takes no [[known]] after them.
  parse_known(text, file.string() + " with the new entries");
  write_named(file, text);
  fmt::print("Added {} findings to {}.\n", added, one_line(file.string()));
}

std::string listing_text(const Report& report) {
  std::vector<std::vector<std::string>> rows = {{"RANK", "ID", "DTYPE", "WHAT IS WRONG"}};
  for (const Finding* each : by_urgency(report.findings))
    rows.push_back({each->known ? "known" : std::string(name_of(each->rank)), each->id,
                    std::string(name_of(each->dtype)), one_line(each->summary(), 400)});
  return report.findings.empty() ? "There are no findings.\n" : table_text(rows);
}

}  // namespace

int report_command(const Options& options, const ReportRequest& request) {
  OutputFolder folder(options.out, options.gate);
  std::vector<KnownEntry> known;
  for (const std::filesystem::path& file : options.known)
    std::ranges::move(read_known(file), std::back_inserter(known));
  Report report = merged_folders(request.folders);
  if (!options.known.empty()) report.apply_known(known);
  std::erase_if(report.unjudged, [](const Unjudged& gap) { return gap.what == kShards; });
  if (const std::vector<std::string> missing = missing_shards(report); !missing.empty())
    report.add_gap({kShards, one_line(fmt::format("these shards are missing: {}", fmt::join(missing, ", "))),
                    std::ssize(missing)});
  if (!request.issue.empty()) print_issue(report, request.issue);
  if (!request.known_file.empty()) add_known(report, request.known_file, known);
  if (options.out) {
    folder.create();
    folder.write(report);
  }
  if (request.issue.empty() && request.known_file.empty()) {
    const std::string totals = "\n" + known_text(report) + targets_text(report) + effort_text(report);
    fmt::print("{}{}{}", listing_text(report), request.folders.size() > 1 ? totals : "",
               options.out ? folder_text(folder.path().string()) : "");
  }
  // Showing a report is no test, unless ranks are named.
  if (options.given.contains("fail-on")) return conclude(report, options);
  warn_of_known_entries(report, options);
  if (options.junit) write_junit(*options.junit, junit_xml(report, options.gate));
  if (request.issue.empty() && request.known_file.empty()) fmt::print("{}", gaps_text(report, options.gate));
  return kExitClean;
}

}  // namespace ulpfuzz
