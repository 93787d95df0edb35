// A corpus as one file, for a merge gate: a header, and then a saved case on each line.
#pragma once

#include "backends/target.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

struct CorpusCase {
  TestCase test;
  // The id of the finding that the case shows. It is empty if the case passed when it was saved.
  std::string finding;
};

std::string corpus_header(const std::vector<TargetInfo>& targets);
std::string corpus_line(const CorpusCase& saved);

class CorpusFile {
 public:
  // Throws UserError for a file that is no corpus, or of a newer format.
  explicit CorpusFile(const std::filesystem::path& file);

  // The devices on which the cases passed.
  [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }
  [[nodiscard]] std::size_t size() const { return lines_.size(); }
  // Returns the API that the first case calls, or nothing for an empty corpus.
  [[nodiscard]] std::string first_api() const;
  // Returns "file:line".
  [[nodiscard]] std::string place_of(std::size_t which) const;
  // Throws UserError with the file and line.
  [[nodiscard]] CorpusCase at(std::size_t which, const Catalog& catalog) const;

 private:
  std::string file_;
  std::vector<std::string> devices_;
  std::vector<std::pair<int, std::string>> lines_;
};

}  // namespace ulpfuzz
