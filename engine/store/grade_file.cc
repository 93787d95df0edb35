#include "engine/store/grade_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"

namespace ulpfuzz {

GradeFile::GradeFile(std::filesystem::path path, const std::map<std::string, std::string>& digests)
    : path_(std::move(path)) {
  std::string kept;
  std::ifstream earlier(path_);
  for (std::string line; std::getline(earlier, line);) {
    const nlohmann::json json = nlohmann::json::parse(line, nullptr, false);
    const auto text_at = [&](const char* key) {
      return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
    };
    const auto digest = digests.find(text_at("answer"));
    const auto* outcome = std::ranges::find(kOutcomeNames, text_at("outcome"));
    if (digest == digests.end() || digest->second != text_at("digest") || outcome == kOutcomeNames.end())
      continue;
    if (outcomes_.try_emplace(digest->first, static_cast<RunOutcome>(outcome - kOutcomeNames.begin())).second)
      kept += json.dump() + '\n';
  }
  write_text(path_, kept);
  file_.open(path_, std::ios::app);
}

void GradeFile::add(const Grade& grade) {
  using Line = nlohmann::json;
  const auto or_null = [](const std::string& text) { return text.empty() ? Line() : Line(text); };
  const Line line = {{"answer", grade.answer},
                     {"outcome", name_of(grade.outcome)},
                     {"summary", grade.summary},
                     {"rank", or_null(grade.rank)},
                     {"problem", or_null(grade.problem)},
                     {"notes", grade.notes},
                     {"judged", grade.judged},
                     {"seconds", std::round(grade.seconds * 100) / 100},
                     {"report", or_null(grade.report)},
                     {"digest", grade.digest}};
  file_ << line.dump(-1, ' ', false, Line::error_handler_t::replace) << '\n' << std::flush;
  if (!file_)
    throw EnvironmentError(
        fmt::format("cannot write {}; make room, and go on with --resume", one_line(path_.string())));
  outcomes_[grade.answer] = grade.outcome;
}

}  // namespace ulpfuzz
