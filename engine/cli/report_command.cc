#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/spec/toml_file.h"
#include "engine/cli/reporter.h"
#include "engine/report/drafts.h"
#include "engine/report/merged_folders.h"
#include "engine/report/outcome_text.h"
#include "engine/report/terminal.h"
#include "engine/results/merge.h"

namespace ulpfuzz {
namespace {

const Flag kReportFolders("folders", "DIR", kPositional, as_texts, "Output folders, which are merged");
const Flag kIssueFlag("issue", "ID", kCommandLine, as_text,
                      "Draft an upstream report of this finding; nothing is filed");
const Flag kWriteKnownFlag("write-known", "FILE", kCommandLine, as_text,
                           "Add the findings to this known-findings file");

struct ReportOptions {
  OptionReader read;
  std::vector<std::string> folders = read(kReportFolders);
  OutputOptions output{read};
  // Showing a report is no test, unless ranks are named.
  bool is_test = read.has(kFailOnFlag);
  std::string issue = read(kIssueFlag);
  std::string known_file = read(kWriteKnownFlag);
};

void print_issue(const Results& results, const std::string& id) {
  const auto found = std::ranges::find(results.findings, id, &Finding::id);
  std::vector<std::string> ids;
  for (const Finding& each : results.findings) ids.push_back(each.id);
  if (found == results.findings.end())
    throw UserError(fmt::format("there is no finding '{}'; {}", one_line(id, 60),
                                suggestion(id, ids, "'ulpfuzz report DIR' lists them")));
  const std::string& library =
      std::ranges::find(results.targets, found->failing.front(), &TargetInfo::name)->library;
  const auto dialect = std::ranges::find(all_dialects(), library, &Dialect::library);
  fmt::print("{}",
             issue_draft(*found, results.targets, dialect == all_dialects().end() ? Dialect{} : *dialect));
}

// An entry is narrowed by the arguments that its finding's trigger names. A trigger shows options only inside
// the library's call, so this adds those that are set, under the names that an entry uses.
Finding with_options_named(Finding finding) {
  for (const std::string& fact : finding.arguments) {
    const std::string start = fact.substr(0, fact.find(' ') + 1);
    const auto names_it = [&](const std::string& each) { return each.starts_with(start); };
    if (!fact.ends_with("= false") && std::ranges::none_of(finding.trigger, names_it))
      finding.trigger.push_back(fact.ends_with("< 0") ? start + "= a negative number" : fact);
  }
  return finding;
}

// Adds the findings that neither the file nor `known` covers. What the file holds already stays as it is.
void add_known(const Results& results, const std::filesystem::path& file, std::vector<KnownEntry> known) {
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
  for (Finding finding : results.findings) {
    unmark_known(finding);
    const std::string entries = known_entries(with_options_named(finding), results.targets);
    mark_known(finding, index, results.targets);
    if (finding.rank == Rank::kSuspect || finding.known) continue;
    text += entries;
    ++added;
  }
  if (text.size() > kLargestToml)
    throw UserError(
        fmt::format("with {} more findings, {} would be past the limit of 1 MiB, so it is unchanged; write a "
                    "file for each shard or --api, and repeat --known",
                    added, one_line(file.string())));
  // A file that lists its entries inline takes no [[known]] after them.
  parse_known(text, file.string() + " with the new entries");
  write_named(file, text);
  fmt::print("Added {} findings to {}.\n", added, one_line(file.string()));
}

int run_report(Invocation& invocation) {
  const ReportOptions options{invocation.reader()};
  OutputFolder folder(options.output.folder, options.output.gate);
  const Reporter reporter(options.output, invocation.host);
  Results results = merged_folders(options.folders);
  if (!options.output.known.empty()) reporter.mark_known(results);
  std::erase_if(results.unjudged, [](const Unjudged& gap) { return gap.what == kShards; });
  if (const std::vector<std::string> missing = missing_shards(results); !missing.empty())
    results.add_gap({kShards, one_line(fmt::format("these shards are missing: {}", fmt::join(missing, ", "))),
                     std::ssize(missing)});
  if (!options.issue.empty()) print_issue(results, options.issue);
  if (!options.known_file.empty()) add_known(results, options.known_file, reporter.known());
  if (options.output.folder) {
    folder.create();
    folder.write(results);
  }
  if (options.issue.empty() && options.known_file.empty()) {
    const std::string totals = "\n" + known_text(results) + targets_text(results) + effort_text(results);
    fmt::print("{}{}{}", listing_of_findings(results), options.folders.size() > 1 ? totals : "",
               options.output.folder ? folder_text(folder.path().string()) : "");
  }
  if (options.is_test) return reporter.conclude(results);
  reporter.warn_of_known_entries(results);
  reporter.save_junit(results);
  if (options.issue.empty() && options.known_file.empty())
    fmt::print("{}", gaps_text(results, options.output.gate));
  return kExitClean;
}

}  // namespace

Subcommand report_command() {
  return subcommand<ReportOptions>("report", run_report, "Show, merge or export results.",
                                   "report needs an output folder; name one");
}

}  // namespace ulpfuzz
