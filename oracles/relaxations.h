// A relaxation is a reason why a sound implementation may miss an element's bound. It turns a failure into a
// suspect, never into a pass. oracles/relaxations.cc has the table of them all.
#pragma once

#include <map>
#include <span>
#include "oracles/derivative_range.h"
#include "oracles/fast_convolution.h"
#include "oracles/oracle.h"

namespace ulpfuzz {

class Relaxer;

// One element that is past its hard bound.
struct ElementMiss {
  const Witness& witness;
  const Output& output;
  // The element's reference value, with its error bound and flags. `failure.expected` is the value alone.
  const Bounded<Extended>& reference;
  // The failure that stands if no relaxation admits the element.
  const Verdict& failure;
  // Holds what is computed once for all the elements of a result.
  Relaxer& relaxer;
};

struct Relaxation {
  enum class Scope : std::uint8_t { kAll, kKernels };

  // Verdicts name the row by this, and the ids of suspect findings hash it.
  std::string_view id;
  // Ends a finding's sentence: "returns 1 for 2, but ...".
  std::string_view reason;
  Scope scope;
  // Must admit only what the reason can produce. It is null for a row that Relaxer applies itself.
  bool (*admits)(const ElementMiss& miss);
  // The baseline already errs for this reason, so the row does not excuse a region that is past the baseline.
  bool is_in_baseline = false;
};

std::span<const Relaxation> all_relaxations();

// The ids of the rows that other code refers to.
inline constexpr std::string_view kLeavesRange = "range";
inline constexpr std::string_view kLeavesHalfRange = "half-range";
inline constexpr std::string_view kAcceptedFormula = "accepted";
inline constexpr std::string_view kFactorsLeaveRange = "derivative-range";
inline constexpr std::string_view kOutsideDescription = "outside-description";

// Makes the verdicts on one target's elements, by the relaxations of its policy.
class Relaxer {
 public:
  // `withheld` is the id of a row that must not apply.
  explicit Relaxer(const Witness& witness, std::string_view withheld = {})
      : witness_(witness), withheld_(withheld) {}

  // `outcome` must be suspect or worse. A failure reports the widest bound among the op's accepted formulas.
  // Returns nothing if no row admits the element, and an accepted formula that might is too costly to
  // compute.
  std::optional<Verdict> verdict_on(const Output& output, Index index, Number observed,
                                    const Bounded<Extended>& reference, const ElementOutcome& outcome);
  // Relaxes a failure of the baseline test if a row admits the worst element of its region.
  Verdict verdict_on_region(const Output& output, Verdict failure);
  // Completes the verdict on a check or a distribution. Only kLeavesRange and kOutsideDescription apply.
  [[nodiscard]] Verdict completed(Verdict verdict, bool is_out_of_range) const;

  const FastConvolution& fast_convolution(const Output& output);
  bool is_order_critical(const Output& output);
  DerivativeRange& derivative_range() { return derivative_range_; }

 private:
  const Witness& witness_;
  std::string_view withheld_;
  // The key is the index of an output's formula.
  std::map<int, FastConvolution> fast_convolutions_;
  std::map<int, bool> is_order_critical_;
  DerivativeRange derivative_range_{witness_.test, witness_.reference, witness_.profile};
};

}  // namespace ulpfuzz
