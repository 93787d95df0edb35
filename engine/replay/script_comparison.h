// Runs each distinct call of a recording on both sides of a comparison.
#pragma once

#include "engine/fuzz/campaign.h"
#include "engine/learn/admission.h"
#include "engine/replay/recorded_calls.h"
#include "engine/replay/script_gaps.h"

namespace ulpfuzz {

class ScriptComparison {
 public:
  // The harness's two targets must already be started.
  ScriptComparison(const Harness& harness, const Recording& recording, std::uint64_t seed);

  // Prints progress on standard error. Ctrl-C ends the run early.
  void run(double seconds);
  // These describe the calls that were recognised, so that a campaign can search around them.
  [[nodiscard]] const std::vector<const Binding*>& bindings() const { return bindings_; }
  [[nodiscard]] std::vector<DType> dtypes() const { return {dtypes_.begin(), dtypes_.end()}; }
  [[nodiscard]] bool has_gradients() const { return has_gradients_; }
  // Gives the campaign small cases that resemble the script's calls, and has it shrink the failing ones.
  void brief(Campaign& campaign);
  // Adds the results of this comparison to the campaign's results.
  void complete(Results& results) const;

 private:
  // A drawable case that fails as a recorded call does.
  struct Lookalike {
    Failure failure;
    Executor* executor;
    std::size_t line;
  };

  void compare_call(const RecordedCall& call);
  // Whether the described random ops show that one seed gives both sides the same numbers. Another device,
  // build or version may not.
  bool sides_draw_alike(Executor& executor);
  void compare(AsMade made, const RecordedCall& call, const std::string& gradient_by);
  // Runs the call on both sides, and reruns a failure in fresh processes. Sets `obstacle` to the reason if
  // the failure is no evidence of a bug.
  Evaluation execute(const AsMade& made, const RecordedCall& call, Executor& executor, std::string& obstacle);

  Harness harness_;
  const Recording& recording_;
  std::map<const Executor*, bool> draws_alike_;
  // The numbers of the random calls whose results differ between the sides.
  std::set<std::size_t> drawn_apart_;
  const Catalog& catalog_ = harness_.generator.catalog;
  Admission admission_{catalog_, harness_.pool.servers(), data_folder() / "worker"};
  Random seeds_;
  Recogniser recogniser_{recording_, catalog_};
  ScriptExecutors executors_{harness_};
  Triage triage_{harness_.generator};
  Wholes wholes_;
  ChangeLog changes_;
  Results results_;
  std::vector<const Binding*> bindings_;
  std::set<DType> dtypes_;
  bool has_gradients_ = false;
  std::vector<TestCase> nearest_;
  std::vector<Lookalike> lookalikes_;
};

}  // namespace ulpfuzz
