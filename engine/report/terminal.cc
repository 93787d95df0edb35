#include "engine/report/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "engine/results/merge.h"
#include "engine/triage/duplicates.h"

namespace ulpfuzz {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";
constexpr double kLogSeconds = 10;

// Returns 0 if the stream is not a terminal.
std::size_t width_of(int descriptor) {
  winsize size{};
  if (isatty(descriptor) == 0) return 0;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string wrapped(std::string_view text, std::size_t indent, std::size_t width) {
  constexpr std::size_t kNarrowest = 30;
  std::string lines;
  if (width > 0 && indent + kNarrowest > width && indent + text.size() > width) {
    indent = 4;
    lines = "\n    ";
  }
  while (width > indent && text.size() > width - indent) {
    const std::size_t end = text.rfind(' ', width - indent);
    if (end == std::string_view::npos) break;
    lines += fmt::format("{}\n{:{}}", text.substr(0, end), "", indent);
    text.remove_prefix(end + 1);
  }
  return lines += text;
}

std::string counts_by_rank(const std::vector<Finding>& findings) {
  std::vector<std::string> parts;
  for (std::size_t rank = 0; rank < kRankNames.size(); ++rank) {
    const auto count = std::count_if(findings.begin(), findings.end(), [&](const Finding& each) {
      return each.rank == static_cast<Rank>(rank);
    });
    if (count > 0) parts.push_back(fmt::format("{} {}", count, kRankNames[rank]));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

// Targets go by their numbers in the legend: names with paths are too long for a column.
std::string failing_text(const Finding& finding, const std::vector<TargetInfo>& targets) {
  if (finding.failing.size() == targets.size()) return "all";
  std::vector<std::size_t> numbers;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (std::find(finding.failing.begin(), finding.failing.end(), targets[i].name) != finding.failing.end())
      numbers.push_back(i + 1);
  }
  return fmt::format("#{}", fmt::join(numbers, " #"));
}

std::string coverage_text(const CoverageResults& coverage) {
  constexpr std::array<std::string_view, kDomainNames.size()> kWords = {
      "native blocks", "counter buckets",  "Python lines", "Python branches",  "GPU kernels",
      "launch shapes", "classes of error", "operators",    "classes of output"};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < kWords.size(); ++i) {
    if (coverage.summary.features[i] > 0)
      parts.push_back(fmt::format("{} {}", count_text(coverage.summary.features[i]), kWords[i]));
  }
  std::string text = parts.empty() ? "" : fmt::format("Reached {}.\n", fmt::join(parts, ", "));
  for (const std::string& note : coverage.notes) text += fmt::format("Note: {}.\n", note);
  return text;
}

std::string reach_text(const Results& results) {
  std::int64_t valid = 0;
  std::int64_t judged = 0;
  for (const auto& [api, counts] : results.apis) {
    valid += counts.tally.valid > 0 ? 1 : 0;
    judged += counts.tally.judged > 0 ? 1 : 0;
  }
  if (judged == std::ssize(results.apis)) return "";
  return fmt::format("Of {} APIs, {} had a valid call and {} a judged one{}.\n",
                     count_text(std::ssize(results.apis)), count_text(valid), count_text(judged),
                     valid < std::ssize(results.apis) ? "; the report's never_valid says why" : "");
}

// Returns the findings that repeat no other, by urgency, each with a sentence that names its repeats.
std::vector<std::pair<const Finding*, std::string>> rows_of_causes(const Results& results) {
  const Duplicates repeats = duplicates_among(results.findings);
  std::map<const Finding*, std::string> others;
  for (const auto& [repeat, first] : repeats) {
    std::string& words = others[first];
    words += (words.empty() ? ". Also as " : ", ") + repeat->id;
  }
  std::vector<std::pair<const Finding*, std::string>> rows;
  for (const Finding* finding : by_urgency(results.findings)) {
    if (!repeats.contains(finding)) rows.emplace_back(finding, others[finding]);
  }
  return rows;
}

}  // namespace

std::string count_text(std::int64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string share_text(std::int64_t part, std::int64_t whole) {
  // The share is rounded down, so that 100% means all.
  return whole == 0
             ? "-"
             : fmt::format("{:.1f}%",
                           std::floor(1000.0 * static_cast<double>(part) / static_cast<double>(whole)) / 10);
}

std::string target_text(const TargetInfo& target) {
  const std::string modes = target.modes.empty() ? "" : fmt::format(", {}", fmt::join(target.modes, ", "));
  const std::string hardware =
      target.hardware.empty() ? "" : fmt::format(" [{} x {}]", target.device_count, target.hardware);
  return one_line(fmt::format("{} {} on {}{}{} ({})", target.library, target.version, target.device, hardware,
                              modes, target.python),
                  400);
}

Progress::Progress(const std::vector<Finding>& earlier) : is_terminal_(width_of(STDERR_FILENO) > 0) {
  for (const Finding& each : earlier) announced_.insert(each.id);
}

Progress::~Progress() {
  if (is_terminal_) std::fputs(kClearLine.data(), stderr);
}

void Progress::show(const Results& results) {
  std::string text(is_terminal_ ? kClearLine : "");
  for (const std::string& note : results.coverage.notes) {
    if (noted_.insert(note).second) text += fmt::format("note: {}\n", note);
  }
  for (const Finding& finding : results.findings) {
    if (!announced_.insert(finding.id).second) continue;
    const Standing standing =
        results.differences ? finding.standing(results.targets.front().name) : Standing::kRegression;
    if (finding.rank != Rank::kSuspect && !finding.known && standing <= Standing::kFix)
      text += fmt::format("found {} {}: {}\n", standing == Standing::kFix ? "fix" : name_of(finding.rank),
                          finding.id, finding.summary());
  }
  const Tally& totals = results.totals;
  const auto seconds = static_cast<std::int64_t>(results.seconds);
  const std::string line = fmt::format(
      "{}:{:02}  {} calls, {} judged/s, {}findings: {}", seconds / 60, seconds % 60, count_text(totals.calls),
      count_text(std::llround(static_cast<double>(totals.judged) / std::max(results.seconds, 0.1))),
      totals.blocks == 0 ? "" : count_text(totals.blocks) + " blocks, ", counts_by_rank(results.findings));
  if (is_terminal_) {
    text += line.substr(0, width_of(STDERR_FILENO) - 1);
  } else if (results.seconds >= last_logged_ + kLogSeconds) {
    last_logged_ = results.seconds - std::fmod(results.seconds, kLogSeconds);
    text += line + '\n';
  }
  std::fputs(text.c_str(), stderr);
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  const std::size_t terminal_width = width_of(STDOUT_FILENO);
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i + 1 < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    text += line + wrapped(row.back(), line.size(), terminal_width) + '\n';
  }
  return text;
}

std::string listing_of_findings(const Results& results) {
  std::vector<std::vector<std::string>> rows = {{"RANK", "ID", "DTYPE", "WHAT IS WRONG"}};
  for (const auto& [finding, also] : rows_of_causes(results))
    rows.push_back({finding->known ? "known" : std::string(name_of(finding->rank)), finding->id,
                    std::string(name_of(finding->dtype)), one_line(finding->summary(), 400) + also});
  return results.findings.empty() ? "There are no findings.\n" : table_text(rows);
}

std::string findings_text(const Results& results) {
  std::vector<std::vector<std::string>> rows = {{"RANK", "ID", "DTYPE", "FAILS", "WHAT IS WRONG"}};
  for (const auto& [finding, also] : rows_of_causes(results)) {
    if (finding->rank == Rank::kSuspect || finding->known) continue;
    rows.push_back({std::string(name_of(finding->rank)), finding->id, std::string(name_of(finding->dtype)),
                    failing_text(*finding, results.targets), finding->summary() + also});
  }
  return rows.size() > 1 ? table_text(rows) + '\n' : "";
}

std::string versions_text(const Results& results) {
  std::string text;
  for (const Finding* finding : by_urgency(results.findings)) {
    const VersionSpan span = version_span(*finding, results.targets);
    const auto is_other_version = [&](const TargetInfo& each) {
      return is_older(each, *span.first_bad) || is_older(*span.first_bad, each);
    };
    if (finding->rank == Rank::kSuspect || span.first_bad == nullptr ||
        std::ranges::none_of(results.targets, is_other_version))
      continue;
    text += fmt::format("{}: the first bad version is {}{}{}.\n", finding->id, span.first_bad->version,
                        span.last_good != nullptr ? ", and the last good one " + span.last_good->version
                                                  : ", and no older one was seen to pass",
                        span.first_fixed != nullptr ? "; it is fixed in " + span.first_fixed->version : "");
  }
  return text.empty() ? "" : text + '\n';
}

std::string known_text(const Results& results) {
  const auto known =
      std::ranges::count_if(results.findings, [](const Finding& each) { return each.known.has_value(); });
  std::string text =
      known == 0 ? "" : fmt::format("Known findings, which are not listed and fail no run: {}.\n", known);
  for (const auto& [entry, calls] : results.unseen)
    text += fmt::format("No longer seen, in {} calls of {}: {} ({}).\n", count_text(calls),
                        one_line(entry.op), one_line(entry.where.text()), entry.reason);
  return text;
}

std::string targets_text(const Results& results) {
  std::string text;
  for (std::size_t i = 0; i < results.targets.size(); ++i)
    text += fmt::format("Target #{}: {}\n", i + 1, target_text(results.targets[i]));
  return text;
}

std::string resume_text(const Results& results, bool is_spent) {
  return fmt::format("{} after {:.0f} s and {} calls. Findings so far: {}.{}\n",
                     is_spent ? "The campaign ended" : "Resuming", results.seconds,
                     count_text(results.totals.calls), counts_by_rank(results.findings),
                     is_spent ? " To go on, give a larger --time or --calls, which count all its runs." : "");
}

std::string folder_text(const std::string& folder) {
  return fmt::format(
      "The report, with suspects, is {0}/report.html and {0}/report.json; reproducers are "
      "{0}/findings/ID.py.\n",
      one_line(folder));
}

std::string closing_text(const Results& results, const std::string& folder) {
  return findings_text(results) + known_text(results) + targets_text(results) + effort_text(results) +
         (folder.empty() ? "" : folder_text(folder));
}

std::string effort_text(const Results& results) {
  const Tally& totals = results.totals;
  std::string text =
      fmt::format("{} {} calls in {:.0f} s with seed {}: {} valid, {} judged, {} undecided.\n",
                  results.was_interrupted ? "Interrupted after" : "Made", count_text(totals.calls),
                  results.seconds, results.seed, share_text(totals.valid, totals.calls - totals.near_misses),
                  count_text(totals.judged), count_text(totals.undecided));
  if (totals.near_misses > 0)
    text += fmt::format("{} of them were invalid on purpose, and count in no share.\n",
                        count_text(totals.near_misses));
  if (totals.not_implemented + totals.not_converted > 0)
    text += fmt::format("{} were not implemented{}.\n", count_text(totals.not_implemented),
                        totals.not_converted == 0 ? ""
                                                  : fmt::format(", and {} could not be converted",
                                                                count_text(totals.not_converted)));
  if (!results.shards.empty()) {
    const std::vector<std::string> missing = missing_shards(results);
    text += fmt::format("Shards: {}{}{}.\n", fmt::join(results.shards, ", "),
                        missing.empty() || results.shards.size() == 1 ? "" : "; missing: ",
                        fmt::join(results.shards.size() == 1 ? std::vector<std::string>{} : missing, ", "));
  }
  text += reach_text(results);
  if (totals.derivatives + totals.relations + totals.chains > 0) {
    text +=
        fmt::format("Judged {} derivatives, {} relations and {} chains among them.\n",
                    count_text(totals.derivatives), count_text(totals.relations), count_text(totals.chains));
  }
  if (totals.programs > 0)
    text += fmt::format("Compiled {} generated programs.\n", count_text(totals.programs));
  if (results.large_memory > 0) {
    text += fmt::format("Judged {} large calls within {:.1f} GiB, on tensors of up to {} elements.\n",
                        count_text(totals.large), std::ldexp(results.large_memory, -30),
                        count_text(totals.most_elements));
  }
  if (totals.skipped > 0)
    text += fmt::format("Skipped {} calls for lack of memory or time, or for a formula past the limits.\n",
                        count_text(totals.skipped));
  text += coverage_text(results.coverage);
  text += fmt::format("Findings: {}.\n", counts_by_rank(results.findings));
  if (results.unconfirmed > 0)
    text +=
        fmt::format("Failures that did not repeat in a fresh process at 200 bits, and are not listed: {}.\n",
                    results.unconfirmed);
  return text;
}

}  // namespace ulpfuzz
