// Why an element that is outside its bound may yet be a sound implementation's.
#pragma once

#include <array>

#include "oracles/fast_convolution.h"
#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

inline constexpr std::string_view kLeavesRange = "an intermediate of the formula itself leaves the range";
inline constexpr std::string_view kFactorsLeaveRange =
    "a product of the derivative's factors may leave the range";
inline constexpr std::string_view kHalfArithmetic = "arithmetic in half precision errs as much";
inline constexpr std::string_view kFlushedInput = "the target reads a subnormal input as zero";
inline constexpr std::string_view kLongSum = "a sum of so many terms, one after another, errs as much";
inline constexpr std::string_view kMergedSums = "adding the terms of every axis in one pass errs as much";
inline constexpr std::string_view kOtherOrder =
    "the inputs' products leave the range if they are taken in another order";
inline constexpr std::string_view kRescaled = "scaling the terms of a sum, or an exponent, errs as much";
inline constexpr std::string_view kMaskedTerm = "the NaN may come from a masked term, which need not be read";
inline constexpr std::string_view kInfiniteTerm =
    "an infinite term gives infinity or NaN, by how the sum is rescaled";
// Besides these, each `accepted` formula of an op is a relaxation with a reason of its own.
inline constexpr std::array kRelaxations = {kLeavesRange, kFactorsLeaveRange, kHalfArithmetic, kFlushedInput,
                                            kLongSum,     kMergedSums,        kOtherOrder,     kRescaled,
                                            kMaskedTerm,  kInfiniteTerm,      kFastConvolution};

struct Excuses {
  // In binades from 1.
  struct Reach {
    Wide of_factors = 0;
    Wide of_seeds = 0;
  };

  const Trial& trial;
  Truth& truth;
  const Profile& profile;
  // False where the library has shown that it can keep a derivative's factors in range.
  bool admits_any_order = true;
  // Kept where it is the same for every element.
  mutable std::optional<Reach> reach_everywhere;
  mutable std::optional<bool> is_order_critical;
  // By the index of an output's formula.
  mutable std::map<int, FastConvolution> fast_convolutions;

  // The verdict on an element whose `fit` is suspect or worse. A failure stands only if it is outside every
  // excuse's bound too, and the widest accepted formula's is then the bound reported.
  [[nodiscard]] Verdict verdict(const Output& output, Index index, Number observed,
                                const Bounded<Wide>& element, const ElementFit& fit) const;
  // How far from 1 the products in a derivative may get.
  [[nodiscard]] Reach reach_at(const Output& output, const Index& index) const;
};

// For a miss that the formula's own range explains.
std::string range_excuse(const ElementFit& fit, const Bounded<Wide>& truth);

}  // namespace ulpfuzz
