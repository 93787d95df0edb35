// Turns a recorded call into a test case, which holds the script's own call to the formula of the matching
// op.
#pragma once

#include "engine/generate/prepare.h"
#include "engine/trace/match.h"
#include "engine/trace/own_call.h"

namespace ulpfuzz {

// The caveat of a call that writes its result to a tensor of another dtype.
inline constexpr std::string_view kConvertedAsWritten = "its result is converted as it is written";

struct AsMade {
  TestCase test;
  // The match of each step. With no matches, the test case has no formula, and `caveat` says why.
  std::vector<Match> matches;
  // Why a result that is off the formula may yet be right, whatever another run shows.
  std::string caveat;
  // For a gradient, the output that its seed belongs to.
  std::size_t output = 0;

  [[nodiscard]] bool is_drawable() const {
    return !matches.empty() && caveat.empty() && std::ranges::all_of(matches, [](const Match& each) {
      return each.nearness == Nearness::kDrawable;
    });
  }
};

// Whether the formula's outputs have these dtypes and shapes.
bool has_forms(const Formula& formula, const std::vector<RecordedTensor>& forms);
// Empty where the formula does not take these arguments.
std::optional<Formula> formula_of(const Case& drawn, const Dialect& dialect, bool for_derivatives = false);

// A Recogniser caches its matches, so only one thread may use it.
class Recogniser {
 public:
  Recogniser(const Recording& recording, const Catalog& catalog) : recording_(recording), catalog_(catalog) {}

  // The call's tensors, after any automatic cast: its own values, or stand-ins that `seed` decides.
  [[nodiscard]] std::vector<SharedTensor> tensors_of(const RecordedCall& recorded, std::uint64_t seed) const;
  // Recognises a call of one step. Stand-ins are first made to meet what the op requires.
  AsMade recognise(const RecordedCall& recorded, std::vector<SharedTensor> tensors);
  // Recognises the steps of a compiled graph that lead to one of its outputs.
  AsMade recognise_output(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                          std::size_t output);
  // The gradient of `output` by one input, for this seed. If `forward` is unrecognised, the program computes
  // the gradient with no formula. If only the gradient lacks a formula, the program stays that of `forward`.
  [[nodiscard]] AsMade gradient_of(const AsMade& forward, int input, Input seed, const Layout& layout,
                                   std::size_t output = 0) const;
  // The same for derivatives of any mode and order. The seeds follow the call's tensors, one for each.
  [[nodiscard]] AsMade derivative_of(const AsMade& forward, std::vector<Derivative> derivatives,
                                     std::vector<Input> seeds, std::size_t output) const;
  // The call with no formula, for holding one target to another.
  [[nodiscard]] AsMade without_formula(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                                       std::string reason) const;
  // The same, with the tensors that it changes as its results.
  [[nodiscard]] AsMade changes_of(const RecordedCall& recorded,
                                  const std::vector<SharedTensor>& tensors) const;
  // A call of which nothing is known, with no steps.
  [[nodiscard]] TestCase opaque(const std::string& api, bool is_arbitrary) const;
  // Lists the nearest match first.
  const std::vector<Match>& matches_of(const RecordedStep& step, const std::vector<RecordedTensor>& forms,
                                       const std::function<NodeId(Slot)>& node_of);

 private:
  [[nodiscard]] AsMade unrecognised(const RecordedCall& recorded, Program program, std::string reason) const;

  const Recording& recording_;
  const Catalog& catalog_;
  std::map<std::string, std::vector<Match>> matches_;
};

}  // namespace ulpfuzz
