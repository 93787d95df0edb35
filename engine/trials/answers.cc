#include "engine/trials/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <regex>

#include "core/base/error.h"

namespace ulpfuzz::trials {
namespace {

namespace fs = std::filesystem;

// Hidden files are an editor's or an archiver's, and one that starts with an underscore is a helper.
std::vector<fs::path> python_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    const std::string name = each->path().filename().string();
    if (name.starts_with('.') || name.starts_with('_')) {
      each.disable_recursion_pending();
    } else if (each->path().extension() == ".py") {
      files.push_back(each->path().lexically_relative(folder));
    }
  }
  if (error)
    throw UserError(
        fmt::format("cannot read the folder '{}': {}", one_line(folder.string()), error.message()));
  if (files.empty())
    throw UserError(fmt::format("'{}' has no .py file; name a folder that has", one_line(folder.string())));
  std::ranges::sort(files);
  return files;
}

// KernelBench names an answer like level_1_problem_19_sample_0_kernel.py, and its problem level1/19_ReLU.py.
bool has_number_of(const fs::path& answer, const fs::path& problem) {
  static const std::regex kNumbers(R"(level_?(\d+)_problem_(\d+))");
  const std::string stem = answer.stem().string();
  std::smatch numbers;
  return std::regex_search(stem, numbers, kNumbers) &&
         problem.filename().string().starts_with(numbers.str(2) + '_') &&
         (!problem.has_parent_path() || problem.parent_path().filename() == "level" + numbers.str(1));
}

using Fit = bool (*)(const fs::path& answer, const fs::path& problem);
// The first of these that fits any problem decides.
constexpr auto kFits = std::to_array<Fit>({
    [](const fs::path& answer, const fs::path& problem) { return answer == problem; },
    [](const fs::path& answer, const fs::path& problem) {
      return answer.parent_path() == problem.parent_path() / problem.stem();
    },
    [](const fs::path& answer, const fs::path& problem) { return answer.filename() == problem.filename(); },
    [](const fs::path& answer, const fs::path& problem) {
      return answer.parent_path().filename() == problem.stem();
    },
    has_number_of,
});

}  // namespace

std::vector<Answer> answers_in(const fs::path& answers, const fs::path& problems) {
  std::error_code missing;
  const bool is_one = fs::is_regular_file(problems, missing);
  const std::vector<fs::path> candidates = is_one ? std::vector<fs::path>{} : python_files(problems);
  std::vector<Answer> all;
  for (const fs::path& file : python_files(answers)) {
    if (is_one && fs::equivalent(answers / file, problems, missing)) continue;
    Answer& answer = all.emplace_back(Answer{file.string(), answers / file, is_one ? problems : fs::path()});
    for (const Fit fits : kFits) {
      std::vector<fs::path> fitting;
      std::ranges::copy_if(candidates, std::back_inserter(fitting),
                           [&](const fs::path& each) { return fits(file, each); });
      if (fitting.size() == 1) answer.problem = problems / fitting.front();
      if (!fitting.empty()) break;
    }
  }
  return all;
}

}  // namespace ulpfuzz::trials
