// A policy says how one command judges its cases: by which oracles, with which relaxations, and how strictly.
#pragma once

#include "core/cases/target_info.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

struct Relaxation;

// An empty list of names chooses every oracle.
bool is_chosen(OracleName oracle, const std::vector<OracleName>& names);

struct Policy {
  // An empty list means every oracle.
  std::vector<OracleName> oracles;
  // Rows of oracles/relaxations.cc, in the order in which they are tried.
  std::vector<const Relaxation*> relaxations;
  // The user asks about this very result, so every output must be decided and a failure always counts. A
  // campaign can go on to another case.
  bool is_asked_about = false;
  // The user chose the values, so a result must be shown to be right at the ends of the range too.
  bool has_given_values = false;
  // The code may take steps that its formula does not show, as a fused kernel does.
  bool has_hidden_steps = false;
  // An output that is too large for the scalar steps, and cannot be screened, is judged on samples.
  bool samples = false;
  // The evaluation also says how accurate each result is.
  bool measures_accuracy = false;
  // The last observation is the result of the user's own reference. It shows what a sound result errs by, and
  // is judged only if the first fails.
  bool has_control = false;
  // Each observation has one target. An executor fills this in.
  std::vector<const TargetInfo*> targets;

  [[nodiscard]] bool uses(OracleName oracle) const { return is_chosen(oracle, oracles); }
  // The two targets are the old and the new side of a `diff`.
  [[nodiscard]] bool has_sides() const { return !targets.empty() && targets.front()->is_side(); }
};

// This policy judges the cases that the generator draws for a library.
Policy library_policy(std::vector<OracleName> oracles = {});
// This policy judges the cases that the generator draws for a user's kernel.
Policy kernel_policy(std::vector<OracleName> oracles = {});
// Adapts the policy of a library or kernel to judge the user's own calls of it, which may be of any size.
Policy for_own_calls(Policy policy);

}  // namespace ulpfuzz
