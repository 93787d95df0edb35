#include "engine/report/saved_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/report.h"

namespace ulpfuzz {
namespace {

using Texts = std::vector<std::string>;

constexpr std::uintmax_t kLargestReport = std::uintmax_t{256} << 20U;
constexpr int kDeepestReport = 32;

std::optional<double> number_at(const nlohmann::json& json, const char* key) {
  return json.contains(key) && json[key].is_number() ? std::optional<double>(json[key]) : std::nullopt;
}

std::vector<SavedTarget> targets_named(const Texts& names, const nlohmann::json& report) {
  std::vector<SavedTarget> targets;
  for (const nlohmann::json& each : report.at("targets")) {
    if (std::ranges::count(names, each.at("name").get<std::string>()) > 0)
      targets.push_back({each["name"], each.at("library"), each.at("version"), each.at("device"),
                         each.value("modes", Texts{}), each.value("hardware", "")});
  }
  return targets;
}

SavedFinding finding_in(const nlohmann::json& json, const nlohmann::json& report,
                        const std::filesystem::path& folder) {
  SavedFinding finding{json.at("id"),
                       json.at("op"),
                       json.at("rank"),
                       json.at("oracle"),
                       json.at("symptom"),
                       json.at("summary"),
                       json.at("apis"),
                       json.at("dtypes"),
                       json.value("conditions", Texts{}),
                       json.value("kernels", Texts{}),
                       targets_named(json.at("failing"), report),
                       targets_named(json.at("passing"), report)};
  if (finding.failing.empty() || finding.dtypes.empty() || finding.id.find('/') != std::string::npos)
    throw Mistake("a finding is incomplete");
  finding.dtype = finding.dtypes.front();
  if (const nlohmann::json& element = json.at("element"); !element.is_null()) {
    finding.element = {element.at("observed"), element.at("expected"), number_at(element, "error"),
                       number_at(element, "bound"), number_at(element, "ulps")};
    finding.dtype = element.value("dtype", finding.dtype);
    finding.worst_ulps = finding.element->ulps;
  }
  if (json.contains("worst_ulps")) finding.worst_ulps = number_at(json, "worst_ulps");
  finding.is_known = json.contains("known") && !json["known"].is_null();
  finding.reproducer = folder / "findings" / (finding.id + ".py");
  return finding;
}

}  // namespace

std::vector<SavedFinding> read_findings(std::filesystem::path folder) {
  if (folder.filename() == "report.json") folder = folder.parent_path();
  const std::filesystem::path file = folder / "report.json";
  std::error_code missing;
  if (!exists(file, missing))
    throw UserError(fmt::format("{} is no campaign's folder; name one that holds report.json",
                                one_line(folder.string())));
  const std::string text = read_text(file, kLargestReport);
  try {
    const auto report = nlohmann::json::parse(text, [](int depth, auto /*event*/, const auto& /*parsed*/) {
      if (depth > kDeepestReport) throw Mistake("it nests too deeply");
      return true;
    });
    if (report.at("format").get<int>() > kReportFormat)
      throw Mistake("it is of a newer format; upgrade ulpfuzz");
    std::vector<SavedFinding> findings;
    for (const nlohmann::json& each : report.at("findings"))
      findings.push_back(finding_in(each, report, folder));
    return findings;
  } catch (const std::exception& error) {
    throw UserError(fmt::format("{} cannot be read as a report: {}", file.string(), reason_of(error)));
  }
}

}  // namespace ulpfuzz
