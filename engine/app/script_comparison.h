// Runs each distinct call of a recording on both sides of a comparison.
#pragma once

#include "engine/app/campaign.h"
#include "engine/app/recorded_calls.h"
#include "engine/app/script_gaps.h"
#include "engine/learn/admission.h"

namespace ulpfuzz {

class ScriptComparison {
 public:
  // The workbench's two targets are started.
  ScriptComparison(const Workbench& workbench, const Recording& recording, std::uint64_t seed);

  // With progress on standard error. Ctrl-C ends it early.
  void run(double seconds);
  // Of the calls that were recognised, for a campaign around them.
  [[nodiscard]] const std::vector<const Binding*>& bindings() const { return bindings_; }
  [[nodiscard]] std::vector<DType> dtypes() const { return {dtypes_.begin(), dtypes_.end()}; }
  [[nodiscard]] bool has_gradients() const { return has_gradients_; }
  // Gives the campaign small cases like the script's, and has it shrink those that fail.
  void brief(Campaign& campaign);
  // Adds all that was seen here to the campaign's report.
  void complete(Report& report) const;

 private:
  // A drawable case that fails as a recorded call does.
  struct Lookalike {
    Trial trial;
    Exam exam;
    Examiner* examiner;
    std::size_t line;
  };

  void compare_call(const RecordedCall& call);
  // Whether the described random ops show that one seed gives both sides the same numbers. Another device,
  // build or version may not.
  bool sides_draw_alike(Examiner& examiner);
  void compare(AsMade made, const RecordedCall& call, const std::string& gradient_by);
  // Runs it on both sides, and again in fresh processes if it fails. Sets `doubt` where that says nothing.
  Exam examine(const AsMade& made, const RecordedCall& call, Examiner& examiner, std::string& doubt);
  // Returns why the formula may not apply to a call that has failed, or nothing.
  std::string doubt_about(const AsMade& made, const RecordedCall& call, const Exam& exam, Examiner& examiner);

  const Workbench& workbench_;
  const Recording& recording_;
  std::map<const Examiner*, bool> draws_alike_;
  // The numbers of the random calls whose results differ between the sides.
  std::set<std::size_t> drawn_apart_;
  const Catalog& catalog_ = workbench_.generator().catalog;
  Admission admission_{catalog_, workbench_.servers(), data_folder() / "worker"};
  Random seeds_;
  Recogniser recogniser_{recording_, catalog_};
  ScriptExaminers examiners_{workbench_};
  Wholes wholes_;
  ChangeLog changes_;
  Report own_;
  std::vector<const Binding*> bindings_;
  std::set<DType> dtypes_;
  bool has_gradients_ = false;
  std::vector<Trial> nearest_;
  std::vector<Lookalike> lookalikes_;
};

}  // namespace ulpfuzz
