// Runs a script, or a model's file, on each of its targets, and judges all that it computes.
#pragma once

#include "engine/cli/model_file.h"
#include "engine/replay/script_judge.h"

namespace ulpfuzz {

struct JudgingOptions {
  OptionReader read;
  std::optional<double> seconds = read.find(kTimeFlag);
  LibraryOptions library{read};
  bool keeps_values = read(kKeepValuesFlag);
  ModelFileOptions model{read};
};

// The findings point into this object's catalogs, so it must outlive them.
class ScriptJudging {
 public:
  ScriptJudging(const UserScript& script, const JudgingOptions& options, const Host& host)
      : given_(script), options_(options), host_(host) {}

  // A runtime that the script calls beside a target's library is added to the targets. Throws UserError or
  // EnvironmentError.
  Results run(const std::vector<TargetSpec>& targets);

 private:
  const Library& load(const TargetSpec& target);
  // Returns the results of the target, and then those of each guest that `is_wanted` and that the script
  // used.
  std::vector<Results> judge_on(const TargetSpec& target,
                                const std::function<bool(const TargetSpec&)>& is_wanted);

  const UserScript& given_;
  const JudgingOptions& options_;
  const Host& host_;
  std::deque<Library> libraries_;
};

}  // namespace ulpfuzz
