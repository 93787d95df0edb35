// A recorded call as a trial: the script's own call, held to the formula of the op that it spells.
#pragma once

#include "engine/generate/trial.h"
#include "engine/record/match.h"
#include "engine/record/own_call.h"

namespace ulpfuzz {

struct AsMade {
  Trial trial;
  // Of each step. With none, the trial has no formula, and `doubt` says why.
  std::vector<Match> matches;
  // Why a result that is off the formula may yet be right, whatever another run shows.
  std::string doubt;
  // Of a gradient: the output that its seed came back to.
  std::size_t output = 0;

  [[nodiscard]] bool is_drawable() const {
    return !matches.empty() && doubt.empty() && std::ranges::all_of(matches, [](const Match& each) {
      return each.nearness == Nearness::kDrawable;
    });
  }
};

// Whether its outputs have these dtypes and shapes.
bool has_forms(const Formula& formula, const std::vector<RecordedTensor>& forms);
// Empty where the formula does not take these arguments.
std::optional<Formula> formula_of(const Case& drawn, const Dialect& dialect, bool for_derivatives = false);

// For one thread.
class Recogniser {
 public:
  Recogniser(const Recording& recording, const Catalog& catalog) : recording_(recording), catalog_(catalog) {}

  // The call's tensors, after any automatic cast: its own values, or stand-ins that `seed` decides.
  [[nodiscard]] std::vector<SharedTensor> tensors_of(const RecordedCall& call, std::uint64_t seed) const;
  // For a call of one step. Stand-ins are first made to meet what the op requires.
  AsMade recognise(const RecordedCall& call, std::vector<SharedTensor> tensors);
  // For a compiled graph: the steps that lead to one of its outputs.
  AsMade recognise_output(const RecordedCall& call, const std::vector<SharedTensor>& tensors,
                          std::size_t output);
  // The gradient by one of its tensors, for the one that came back to `output`. With no formula for it, the
  // trial's call still computes the gradient if `forward` is unrecognised, and is else `forward`'s.
  [[nodiscard]] AsMade gradient_of(const AsMade& forward, int input, Input seed, const Layout& layout,
                                   std::size_t output = 0) const;
  // The call with no formula, for holding one target to another.
  [[nodiscard]] AsMade without_formula(const RecordedCall& call, const std::vector<SharedTensor>& tensors,
                                       std::string reason) const;
  // The same, with the tensors that it changes as its results.
  [[nodiscard]] AsMade changes_of(const RecordedCall& call, const std::vector<SharedTensor>& tensors) const;
  // A call of which nothing is known, with no steps.
  [[nodiscard]] Trial opaque(const std::string& api, bool is_arbitrary) const;
  // From the nearest on.
  const std::vector<Match>& matches_of(const RecordedStep& step, const std::vector<RecordedTensor>& forms,
                                       const std::function<NodeId(Slot)>& node_of);

 private:
  [[nodiscard]] AsMade unrecognised(const RecordedCall& recorded, Call call, std::string reason) const;

  const Recording& recording_;
  const Catalog& catalog_;
  std::map<std::string, std::vector<Match>> matches_;
};

}  // namespace ulpfuzz
