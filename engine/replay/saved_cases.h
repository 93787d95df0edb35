// Judges saved cases as they are: the findings of an earlier run, and the corpus that is a merge gate.
#pragma once

#include <filesystem>
#include "engine/results/results.h"
#include "engine/run/target_pool.h"
#include "engine/store/corpus_file.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

// Saves the findings' cases, and those of `kept` that are short and pass clearly on every target.
void save_corpus(const Harness& harness, const std::vector<TestCase>& kept,
                 const std::vector<Finding>& findings, const std::filesystem::path& file);

// A case that passed when it was saved and fails now is a regression.
Results replay_corpus(const Harness& harness, const CorpusFile& corpus, bool wants_values);

// Judges saved findings one at a time, each in fresh processes.
class FindingReplay {
 public:
  FindingReplay(const Harness& harness, bool wants_values)
      : executor_(harness.make_executor()),
        triage_(harness.generator),
        wants_values_(wants_values),
        results_{0, harness.pool.targets()} {}

  // Returns the evaluation, and the findings that the case now has.
  std::pair<Evaluation, std::vector<Finding>> replay(const std::string& id, const TestCase& test);
  [[nodiscard]] Results results() const;

 private:
  std::unique_ptr<Executor> executor_;
  Triage triage_;
  bool wants_values_;
  Results results_;
};

}  // namespace ulpfuzz
