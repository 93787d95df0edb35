#include "engine/store/saved_report.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "engine/store/formats.h"
#include "engine/store/migration.h"
#include "engine/store/results_json.h"

namespace ulpfuzz {
namespace {

constexpr std::uintmax_t kLargestReport = std::uintmax_t{256} << 20U;

std::string text_if_there(const std::filesystem::path& file) {
  std::error_code missing;
  return exists(file, missing) ? read_text(file, kLargestReport) : "";
}

}  // namespace

Results read_report(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "report.json";
  std::error_code missing;
  if (!exists(file, missing))
    throw UserError(fmt::format("{} is no campaign's folder; name one that holds report.json",
                                one_line(folder.string())));
  refuse_links_out(folder, {"report.json", "findings"});
  const std::string text = read_text(file, kLargestReport);
  Results results;
  try {
    OrderedJson json = parse_json(text, kMostResultValues);
    refuse_newer_format("it", json.at("format"), kReportFormat);
    upgrade_report(json);
    results = results_in(json);
  } catch (const std::exception& error) {
    throw UserError(fmt::format("{} cannot be read as a report: {}", file.string(), reason_of(error)));
  }
  for (Finding& finding : results.findings) {
    finding.reproducer = text_if_there(folder / "findings" / (finding.id + ".py"));
    finding.saved_text = text_if_there(folder / "findings" / (finding.id + ".json"));
  }
  return results;
}

}  // namespace ulpfuzz
