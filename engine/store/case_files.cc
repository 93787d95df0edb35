#include "engine/store/case_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

bool is_json(const fs::path& file) { return trimmed_lower(file.extension().string()) == ".json"; }

std::vector<fs::path> cases_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (is_json(entry.path()) && !entry.is_other(unreadable)) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

std::vector<fs::path> case_files(const std::string& what) {
  std::error_code error;
  fs::path path = what;
  if (path.filename() == "report.json") path = fs::absolute(path).parent_path();
  if (fs::is_directory(path, error)) {
    std::vector<fs::path> files =
        cases_in(fs::is_directory(path / "findings", error) ? path / "findings" : path);
    if (files.empty() && !fs::exists(path / "report.json", error))
      throw UserError(
          fmt::format("{} is no campaign's folder; name one that holds report.json", one_line(what)));
    return files;
  }
  if (!is_json(path)) path.replace_extension(".json");
  const fs::path beside = path.has_parent_path() ? path.parent_path() : "ulpfuzz-out";
  for (const fs::path& file : {path, beside / "findings" / path.filename()}) {
    if (fs::exists(file, error)) return {file};
  }
  std::vector<std::string> ids;
  for (const fs::path& folder : {beside, beside / "findings"}) {
    for (const fs::path& file : cases_in(folder)) ids.push_back(file.stem().string());
  }
  throw UserError(fmt::format(
      "there is no campaign or finding at '{}'; {}", one_line(what),
      suggestion(path.stem().string(), ids, "name a campaign's folder, or a file in its findings/")));
}

std::string case_id(const fs::path& file) {
  std::string id = one_line(file.stem().string());
  std::ranges::replace_if(
      id, [](unsigned char letter) { return std::ispunct(letter) != 0 && letter != '-' && letter != '.'; },
      '_');
  return id;
}

}  // namespace ulpfuzz
