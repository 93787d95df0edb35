// Finds the answers in a folder, and the problem that each one answers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ulpfuzz::trials {

struct Answer {
  // The path within the folder of answers.
  std::string name;
  std::filesystem::path file;
  // It is empty unless exactly one problem fits.
  std::filesystem::path problem;
};

// Lists every Python file under `answers`, in the order of their names. `problems` is a folder, or the one
// problem of all the answers. docs/grade.md says how they are paired. Throws UserError.
std::vector<Answer> answers_in(const std::filesystem::path& answers, const std::filesystem::path& problems);

}  // namespace ulpfuzz::trials
