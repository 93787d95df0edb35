#include "engine/report/merged_folders.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "engine/report/output_folder.h"
#include "engine/results/merge.h"
#include "engine/store/saved_report.h"
#include "engine/store/state.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> distinct_folders(const std::vector<std::string>& names) {
  std::vector<fs::path> folders;
  for (fs::path path : names) {
    if (path.filename() == "report.json" || path.filename() == "report.html" ||
        path.filename() == kDatabaseName)
      path = fs::absolute(path).parent_path();
    refuse_links_out(path, {kDatabaseName});
    std::error_code missing;
    if (std::ranges::none_of(folders,
                             [&](const fs::path& each) { return fs::equivalent(each, path, missing); }))
      folders.push_back(std::move(path));
  }
  return folders;
}

bool has_file(const fs::path& folder, std::string_view name) {
  std::error_code missing;
  return fs::exists(folder / name, missing);
}

// report.json comes first, since it has its known findings marked, and every command writes one.
Results report_in(const fs::path& folder) {
  if (has_file(folder, "report.json") || !has_file(folder, kDatabaseName)) return read_report(folder);
  return load_state(Database(folder / kDatabaseName, Database::Access::kRead)).report;
}

}  // namespace

Results merged_folders(const std::vector<std::string>& names) {
  const std::vector<fs::path> folders = distinct_folders(names);
  if (folders.size() == 1) return report_in(folders.front());
  const bool has_features =
      std::ranges::all_of(folders, [](const fs::path& each) { return has_file(each, kDatabaseName); });
  Results whole;
  Coverage seen;
  for (const fs::path& folder : folders) {
    Results run = report_in(folder);
    const bool were_compared =
        whole.targets.empty() ? run.differences.has_value() : whole.differences.has_value();
    if (run.differences.has_value() != were_compared ||
        (were_compared && !whole.targets.empty() &&
         !std::ranges::equal(whole.targets, run.targets, {}, &TargetInfo::name, &TargetInfo::name)))
      throw UserError(fmt::format(
          "{} does not go with the others; a 'diff' merges only with those of the same two targets",
          one_line(folder.string())));
    Feedback::Summary& summary = whole.coverage.summary;
    summary.corpus += run.coverage.summary.corpus;
    if (has_features) {
      keep_new_blocks(run, load_features(Database(folder / kDatabaseName, Database::Access::kRead)), seen);
      summary.features = seen.counts();
    } else {
      const auto beyond = [&](std::int64_t blocks) {
        return std::max<std::int64_t>(blocks - whole.totals.blocks, 0);
      };
      for (Milestone& each : run.coverage.timeline) each.blocks = beyond(each.blocks);
      run.totals.blocks = beyond(run.totals.blocks);
      for (std::size_t i = 0; i < summary.features.size(); ++i)
        summary.features[i] = std::max(summary.features[i], run.coverage.summary.features[i]);
    }
    add_run(whole, std::move(run), whole.seconds);
  }
  if (!has_features && whole.totals.blocks > 0)
    whole.coverage.notes.push_back(fmt::format(
        "not every folder has its {}, so the coverage is that of the widest run alone", kDatabaseName));
  return whole;
}

}  // namespace ulpfuzz
