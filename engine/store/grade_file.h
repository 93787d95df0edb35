// The file of grades that `grade` appends to, with one line of JSON for each answer.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>

#include "engine/results/outcome.h"

namespace ulpfuzz {

struct Grade {
  std::string answer;
  std::string problem;
  // Hashes both files and the options, so that a resume grades a changed answer again.
  std::string digest;
  RunOutcome outcome = RunOutcome::kIncomplete;
  // The worst finding or the first gap, which a pass lacks.
  std::string summary;
  std::string rank;
  std::vector<std::string> notes;
  std::int64_t judged = 0;
  double seconds = 0;
  // The folder of its report, within the output folder. A pass has none.
  std::string report;
};

class GradeFile {
 public:
  // Keeps the grades whose answer has that digest in `digests`, and drops the others and a line that a kill
  // has cut short. Throws EnvironmentError.
  GradeFile(std::filesystem::path path, const std::map<std::string, std::string>& digests);

  [[nodiscard]] const std::map<std::string, RunOutcome>& outcomes() const { return outcomes_; }
  // Throws EnvironmentError.
  void add(const Grade& grade);

 private:
  std::filesystem::path path_;
  std::ofstream file_;
  std::map<std::string, RunOutcome> outcomes_;
};

}  // namespace ulpfuzz
