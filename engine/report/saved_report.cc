#include "engine/report/saved_report.h"

#include <fmt/format.h>

#include "engine/call/file.h"
#include "engine/call/folder.h"
#include "engine/report/finding_json.h"
#include "engine/report/json_fields.h"
#include "engine/report/outcome.h"

namespace ulpfuzz {
namespace {

using Json = OrderedJson;

constexpr std::uintmax_t kLargestReport = std::uintmax_t{256} << 20U;
// About a gigabyte in memory, and twice what every op and dtype on 64 targets need.
constexpr std::size_t kMostReportValues = 16'000'000;

std::int64_t count_at(const Json& json, const char* key) {
  // Far past any campaign, and far short of where sums of them overflow.
  constexpr std::int64_t kLargestCount = std::int64_t{1} << 50;
  const auto count = json.value<std::int64_t>(key, 0);
  if (count < 0 || count > kLargestCount) throw Mistake(fmt::format("its '{}' is no count", key));
  return count;
}

// Empty where a report of an earlier release lacks it.
const Json& list_at(const Json& json, const char* key) {
  static const Json none = Json::array();
  return json.contains(key) ? json[key] : none;
}

Tally tally_in(const Json& json) {
  const auto count = [&](const char* key) { return count_at(json, key); };
  const std::int64_t plain = count("judged") - count("derivatives") - count("relations") - count("chains");
  return {count("calls"),         count("near_misses"),
          count("valid"),         count("judged"),
          count("undecided"),     {plain, count("derivatives"), count("relations"), count("chains")},
          count("skipped"),       count("large"),
          count("most_elements"), count("blocks"),
          count("elements")};
}

TargetInfo target_in(const Json& json) {
  TargetInfo target{text_at(json, "name"),   text_at(json, "library"), text_at(json, "version"),
                    text_at(json, "device"), texts_at(json, "modes"),  json.value("python", "")};
  target.arithmetic = texts_at(json, "arithmetic");
  target.hardware = text_at(json, "hardware");
  target.device_count = json.value("devices", 1);
  return target;
}

CoverageReport coverage_in(const Json& json) {
  CoverageReport coverage;
  for (const std::string& name : texts_at(json, "feedback"))
    coverage.feedback.insert(named_in<Signal>(kSignalNames, name));
  for (const std::string& name : texts_at(json, "measured"))
    coverage.measured.insert(named_in<Signal>(kSignalNames, name));
  coverage.summary.corpus = count_at(json, "corpus");
  for (std::size_t i = 0; i < kDomainNames.size(); ++i)
    coverage.summary.features[i] = count_at(json.at("features"), std::string(kDomainNames[i]).c_str());
  for (const Json& each : list_at(json, "timeline"))
    coverage.timeline.push_back({each.at("seconds"), count_at(each, "calls"), count_at(each, "blocks")});
  coverage.notes = texts_at(json, "notes");
  return coverage;
}

Differences differences_in(const Json& json) {
  Differences differences{{}, {}, {}, texts_at(json, "apis_come"), texts_at(json, "apis_gone")};
  for (std::size_t i = 0; i < kContrastNames.size(); ++i) {
    const std::string name(kContrastNames[i]);
    differences.of_campaign[i] = count_at(json.at("cases"), name.c_str());
    differences.of_script[i] = count_at(json.at("script_calls"), name.c_str());
  }
  for (const Json& each : json.at("changes")) differences.changes.push_back(change_in(each));
  return differences;
}

void read_counts(const Json& json, Report& report) {
  report.seconds = json.at("totals").at("seconds");
  report.totals = tally_in(json["totals"]);
  report.unconfirmed = count_at(json["totals"], "unconfirmed");
  for (const Json& each : json.at("apis")) {
    report.apis[text_at(each, "api")] = {
        tally_in(each),           each.value("reference", false),
        text_at(each, "source"),  count_at(each, "experiments"),
        std::string(kNotReached), texts_at<std::set<std::string>>(each, "ops")};
  }
  for (const Json& each : list_at(json, "never_valid"))
    report.apis[text_at(each, "api")].refusal = text_at(each, "reason");
  for (const Json& each : list_at(json, "matrix")) {
    std::vector<Cell>& row = report.cells[{text_at(each, "op"), dtype_in(each.at("dtype"))}];
    row.resize(report.targets.size());
    row.at(count_at(each, "target")) = {count_at(each, "calls"),      count_at(each, "valid"),
                                        count_at(each, "judged"),     count_at(each, "failed"),
                                        real_at(each, "worst_ratio"), text_at(each, "refusal")};
  }
}

void read_gaps(const Json& json, Report& report) {
  for (const Json& each : list_at(json, "unjudged"))
    report.unjudged.push_back({text_at(each, "what"), text_at(each, "reason"), count_at(each, "count")});
  if (json.contains("unjudged")) return;
  // A report from before gaps were stored shows those of the run as a whole in its counts.
  if (report.was_interrupted || (report.totals.valid == 0 && report.totals.calls > 0))
    add_run_gaps(report, false);
  if (json.contains("script"))
    report.add_gap(
        {kWholeScript, "the release that wrote this report did not count all that a script computed"});
}

std::string text_if_there(const std::filesystem::path& file) {
  std::error_code missing;
  return exists(file, missing) ? read_text(file, kLargestReport) : "";
}

}  // namespace

Report parse_report(std::string_view text) {
  const Json json = parse_json(text, kMostReportValues);
  if (json.at("format").get<int>() > kReportFormat) throw Mistake("it is of a newer format; upgrade ulpfuzz");
  Report report{json.at("seed")};
  for (const Json& each : json.at("targets")) report.targets.push_back(target_in(each));
  read_counts(json, report);
  report.was_interrupted = json.value("interrupted", false);
  report.large_memory = count_at(json, "large_memory");
  report.shards = texts_at<std::set<std::string>>(json, "shards");
  if (json.contains("coverage")) report.coverage = coverage_in(json["coverage"]);
  if (json.contains("diff")) {
    report.differences = differences_in(json["diff"]);
    report.targets.at(0).side = Side::kOld;
    report.targets.at(1).side = Side::kNew;
  }
  const auto found_at = json.value("found_at", std::map<std::string, double>{});
  for (const Json& each : json.at("findings")) {
    Finding& finding = report.findings.emplace_back(finding_in(each));
    if (found_at.contains(finding.id)) finding.found_at = found_at.at(finding.id);
    if (std::ranges::count(report.targets, finding.failing.front(), &TargetInfo::name) == 0)
      throw Mistake("a finding fails on none of its targets");
  }
  read_gaps(json, report);
  return report;
}

Report read_report(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "report.json";
  std::error_code missing;
  if (!exists(file, missing))
    throw UserError(fmt::format("{} is no campaign's folder; name one that holds report.json",
                                one_line(folder.string())));
  refuse_links_out(folder, {"report.json", "findings"});
  const std::string text = read_text(file, kLargestReport);
  Report report;
  try {
    report = parse_report(text);
  } catch (const std::exception& error) {
    throw UserError(fmt::format("{} cannot be read as a report: {}", file.string(), reason_of(error)));
  }
  for (Finding& finding : report.findings) {
    finding.reproducer = text_if_there(folder / "findings" / (finding.id + ".py"));
    finding.saved_text = text_if_there(folder / "findings" / (finding.id + ".json"));
  }
  return report;
}

}  // namespace ulpfuzz
