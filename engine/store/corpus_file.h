// A corpus as one file, for a merge gate: a header, and then a saved case on each line.
#pragma once

#include <functional>

#include "backends/target.h"
#include "engine/generate/trial.h"

namespace ulpfuzz {

struct CorpusCase {
  Trial trial;
  // The id of the finding that it shows. With none, it passed when it was saved.
  std::string finding;
};

std::string corpus_header(const std::vector<TargetInfo>& targets);
std::string corpus_line(const CorpusCase& saved);

class CorpusFile {
 public:
  // Throws UserError for a file that is no corpus, or of a newer format.
  explicit CorpusFile(const std::filesystem::path& file);

  // On which its cases passed.
  [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }
  [[nodiscard]] std::size_t size() const { return lines_.size(); }
  // Of its first case, or empty.
  [[nodiscard]] std::string first_api() const;
  // "file:line".
  [[nodiscard]] std::string place_of(std::size_t which) const;
  // Throws UserError with the file and line.
  [[nodiscard]] CorpusCase at(std::size_t which, const Catalog& catalog) const;

 private:
  std::string file_;
  std::vector<std::string> devices_;
  std::vector<std::pair<int, std::string>> lines_;
};

}  // namespace ulpfuzz
