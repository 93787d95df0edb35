#include "oracles/relaxations.h"

#include <fmt/format.h>
#include <array>
#include "oracles/fused_kernels.h"
#include "oracles/nearness.h"
#include "oracles/screening.h"

namespace ulpfuzz {
namespace {

// Partial sums may be stored in the narrow dtype a few times, even where the accumulator is wide.
constexpr Extended kRoundingsOfWideSum = 3;

bool is_derivative(const ElementMiss& miss) { return !miss.witness.test.drawn.derivatives.empty(); }

// Tells whether the element is inside the hard bound of `formula`, under other arithmetic than the target's.
bool fits_under(const ElementMiss& miss, NodeId formula, const Profile& other) {
  if (other == miss.witness.profile) return false;
  const auto reference = miss.witness.reference.at(formula, miss.failure.index, other);
  return reference &&
         judge_element(miss.failure.observed, *reference, miss.output.dtype, other).outcome != Outcome::kFail;
}

// Lists the formula and each `accepted` one. To ask what they compute with, pass them to Graph::uses_any.
std::vector<NodeId> formulas_of(const Output& output) {
  std::vector<NodeId> formulas = {output.reference};
  for (const Accepted& accepted : output.accepted) formulas.push_back(accepted.reference);
  return formulas;
}

// Admits what the formula gives when its intermediates overflow as they would on the target.
bool admits_overflow(const ElementMiss& miss) {
  Profile overflowing = miss.witness.profile;
  overflowing.overflows = true;
  return std::ranges::any_of(formulas_of(miss.output), [&](NodeId formula) {
    const auto reference = miss.witness.reference.at(formula, miss.failure.index, miss.witness.profile);
    return reference && (reference->flags & kOutOfRange) != 0 && fits_under(miss, formula, overflowing);
  });
}

bool admits_fast_convolution(const ElementMiss& miss) {
  return miss.witness.profile.has_fast_convolutions &&
         miss.relaxer.fast_convolution(miss.output).explains(miss.failure);
}

// A bound allows for a subnormal's distance to zero, but not for a pole or a branch cut that lies at zero.
bool admits_flushed_input(const ElementMiss& miss) {
  const Profile& profile = miss.witness.profile;
  const auto is_flushed = [&](const Input& input) {
    const Tensor& tensor = *input.tensor;
    if (!is_inexact(tensor.dtype) || tensor.count() == 0) return false;
    const Format& format = format_of(profile.accumulator_of(tensor.dtype));
    const auto is_subnormal = [&](Extended part) { return part != 0 && std::fabs(part) < format.min_normal; };
    const Number value = tensor.at(wrapped_position(miss.failure.index, tensor.shape));
    return profile.flushing_in(format).inputs && (is_subnormal(value.re) || is_subnormal(value.im));
  };
  const TestCase& test = miss.witness.test;
  return test.formula.graph.is_pointwise(miss.output.reference) &&
         std::ranges::any_of(test.drawn.inputs, is_flushed);
}

bool admits_other_order(const ElementMiss& miss) {
  return miss.relaxer.is_order_critical(miss.output) &&
         is_lost_to_range(miss.failure.observed, miss.output.dtype, miss.witness.profile);
}

bool admits_masked_term(const ElementMiss& miss) {
  return std::isnan(miss.failure.expected.re) && may_skip_masked_terms(miss.witness.test, miss.output);
}

bool admits_infinite_term(const ElementMiss& miss) {
  return !is_finite(miss.failure.expected) && !is_finite(miss.failure.observed) &&
         has_infinite_term(miss.witness.test, miss.output);
}

bool admits_unquantizable(const ElementMiss& miss) {
  const TestCase& test = miss.witness.test;
  const Graph& graph = test.formula.graph;
  bool quantizes = graph.uses_any({miss.output.reference}, {Primitive::kRound, Primitive::kQuantize});
  for (int i = 0; i < graph.size(); ++i)
    quantizes = quantizes || (graph[{i}].dtype && is_quantized(*graph[{i}].dtype));
  const auto has_infinity = [](const Input& input) {
    for (std::int64_t i = 0; i < input.tensor->count(); ++i) {
      if (std::isinf(input.tensor->at(i).re)) return true;
    }
    return false;
  };
  return quantizes && !is_finite(miss.failure.observed) &&
         std::ranges::any_of(test.drawn.inputs, has_infinity);
}

Profile rescaled(const ElementMiss& miss) {
  return with_rescaled_inputs(miss.witness.test, miss.output, miss.witness.profile);
}

// The blur also makes each comparison of equal inputs uncertain, which no rescaling does. So it must not
// admit an error that is gross beside both the value and the inputs, and is far past the bound.
bool admits_rescaling(const ElementMiss& miss) {
  constexpr Extended kMostBounds = 1024;
  const Verdict& failure = miss.failure;
  const auto is_lost_in = [&](const Input& input) {
    return is_inexact(input.tensor->dtype) && kMostBounds * failure.error <= quantile_of(*input.tensor, 1);
  };
  const bool is_small = failure.error <= std::max(kGrossShare * magnitude(failure.expected),
                                                  kMostBounds * failure.allowed.hard) ||
                        std::ranges::any_of(miss.witness.test.drawn.inputs, is_lost_in);
  return is_small && fits_under(miss, miss.output.reference, rescaled(miss));
}

// Few kernels are written for rows so long that a sum must be split.
bool admits_long_sum(const ElementMiss& miss) {
  if (static_cast<Extended>(miss.witness.test.drawn.elements()) <= miss.witness.profile.sum_cap) return false;
  Profile unsplit = rescaled(miss);
  unsplit.sum_cap = kMostElements;
  return fits_under(miss, miss.output.reference, unsplit);
}

bool admits_merged_sums(const ElementMiss& miss) {
  Profile merged = miss.witness.profile;
  merged.merges_sums = true;
  return is_derivative(miss) && miss.failure.symptom == Symptom::kValue &&
         fits_under(miss, miss.output.reference, merged);
}

// A narrow dtype should be computed in its accumulator. Code that computes in the dtype itself is still sound
// while its functions stay inside the hard bound of that dtype, and its sums inside the tight one.
bool admits_narrow_arithmetic(const ElementMiss& miss) {
  const TestCase& test = miss.witness.test;
  const Verdict& failure = miss.failure;
  const std::optional<DType> narrow = narrowest_of(test, miss.witness.profile);
  const Flags flags = miss.reference.flags;
  if (!narrow || (flags & kRounded) == 0 || (failure.symptom != Symptom::kValue && (flags & kChained) == 0))
    return false;
  const bool is_kernel = miss.witness.policy.has_hidden_steps;
  Profile profile = is_kernel ? rescaled(miss) : miss.witness.profile;
  profile.narrow_accumulator = narrow;
  profile.function_ulps = both(profile.function_ulps.hard);
  // A kernel's author wants to hear of a narrow accumulator. And no accumulator, however narrow, explains the
  // loss of a whole value.
  if (is_kernel || failure.error >= magnitude(failure.expected)) profile.sum_cap = kRoundingsOfWideSum;
  // Between several calls, the rounding to the narrow dtype is certain, and so is what it does to the bound.
  const bool has_several_calls = is_derivative(miss) || test.formula.step_outputs.size() > 1;
  return std::ranges::any_of(
      is_derivative(miss) ? formulas_of(miss.output) : std::vector{miss.output.reference},
      [&](NodeId formula) {
        const auto reference = miss.witness.reference.at(formula, failure.index, profile);
        if (!reference) return false;
        const Extended allowed = allowance(*reference, miss.output.dtype, profile).tight;
        const bool is_unbounded =
            std::isinf(allowed) || (reference->flags & (kUnspecified | kIndeterminate)) != 0;
        return is_unbounded ? has_several_calls : failure.error <= allowed;
      });
}

// A library may compute in float16 itself. A value whose square leaves that range then overflows in sound
// code, whereas many moderate values must not. A user who chose the values still wants to hear of it.
bool admits_half_overflow(const ElementMiss& miss) {
  const TestCase& test = miss.witness.test;
  const Policy& policy = miss.witness.policy;
  const Format& half = format_of(DType::kFloat16);
  const Number observed = miss.failure.observed;
  // Dividing by an overflow gives zero, but only in the place of a number that fits.
  const bool is_lost =
      !is_finite(observed) || (magnitude(observed) == 0 && magnitude(miss.failure.expected) <= half.max);
  const auto is_extreme = [&](const Input& input) {
    return is_inexact(input.tensor->dtype) && quantile_of(*input.tensor, 1) > std::sqrt(half.max);
  };
  if (policy.is_asked_about || policy.has_given_values ||
      narrowest_of(test, miss.witness.profile) != DType::kFloat16 || !is_lost ||
      std::ranges::none_of(test.drawn.inputs, is_extreme))
    return false;
  Profile in_half = miss.witness.profile;
  in_half.narrow_accumulator = DType::kFloat16;
  return std::ranges::any_of(formulas_of(miss.output), [&](NodeId formula) {
    const auto reference = miss.witness.reference.at(formula, miss.failure.index, in_half);
    // A sum of products has a wide accumulator in every library.
    return reference && (reference->flags & kOutOfRange) != 0 &&
           !test.formula.graph.uses_any({formula}, {Primitive::kDot, Primitive::kDotOnto});
  });
}

bool admits_derivative_range(const ElementMiss& miss) {
  return is_derivative(miss) && miss.relaxer.derivative_range().may_be_left(miss.output, miss.failure);
}

using enum Relaxation::Scope;
constexpr bool kInBaseline = true;

// The first row that admits an element names its verdict. The table in docs/tolerances.md lists these rows.
constexpr auto kRelaxations = std::to_array<Relaxation>({
    // An `accepted` line of an op gives this row a formula and a reason. The id gains the line's number.
    {kAcceptedFormula, "", kAll, nullptr},
    // tolerance/element.cc also applies this row, to an infinity, NaN or zero where the formula is out of
    // range.
    {kLeavesRange, "an intermediate of the formula itself leaves the range", kAll, admits_overflow},
    {"fast-convolution", "a convolution by FFT or by Winograd's method errs as much", kAll,
     admits_fast_convolution},
    {"flushed-input", "the target reads a subnormal input as zero", kAll, admits_flushed_input},
    {"infinite-term", "an infinite term gives infinity or NaN, by how the sum is rescaled", kKernels,
     admits_infinite_term},
    {"infinite-scale", "an infinite input leaves a quantizer no scale", kKernels, admits_unquantizable},
    {"masked-term", "the NaN may come from a masked term, which need not be read", kKernels,
     admits_masked_term},
    {"other-order", "the inputs' products leave the range if they are taken in another order", kKernels,
     admits_other_order},
    {"rescaled", "scaling the terms of a sum, or an exponent, errs as much", kKernels, admits_rescaling,
     kInBaseline},
    {"long-sum", "a sum of so many terms, one after another, errs as much", kKernels, admits_long_sum,
     kInBaseline},
    {"merged-sums", "adding the terms of every axis in one pass errs as much", kAll, admits_merged_sums},
    {"narrow-arithmetic", "arithmetic in half precision errs as much", kAll, admits_narrow_arithmetic,
     kInBaseline},
    {kLeavesHalfRange, "an intermediate of so large a value leaves the range of float16", kAll,
     admits_half_overflow},
    {kFactorsLeaveRange, "a product of the derivative's factors may leave the range", kAll,
     admits_derivative_range},
    // The test case gives the reason. A call that needs this row counts as not judged.
    {kOutsideDescription, "", kAll, nullptr},
});

Verdict relaxed(Verdict verdict, std::string_view id, std::string_view reason) {
  verdict.outcome = Outcome::kSuspect;
  verdict.relaxation = {std::string(id), std::string(reason)};
  return verdict;
}

}  // namespace

std::span<const Relaxation> all_relaxations() { return kRelaxations; }

const FastConvolution& Relaxer::fast_convolution(const Output& output) {
  return fast_convolutions_
      .try_emplace(output.reference.index, witness_.test, output, witness_.reference, witness_.profile)
      .first->second;
}

bool Relaxer::is_order_critical(const Output& output) {
  const auto [known, is_new] = is_order_critical_.try_emplace(output.reference.index);
  if (is_new) known->second = may_leave_range_in_other_order(witness_.test, output, witness_.profile);
  return known->second;
}

Verdict Relaxer::completed(Verdict verdict, bool is_out_of_range) const {
  verdict.reference_bits = witness_.reference.bits();
  if (verdict.outcome == Outcome::kSuspect && is_out_of_range)
    return relaxed(std::move(verdict), kLeavesRange,
                   std::ranges::find(kRelaxations, kLeavesRange, &Relaxation::id)->reason);
  if (verdict.outcome == Outcome::kFail && !witness_.test.outside_description.empty())
    return relaxed(std::move(verdict), kOutsideDescription, witness_.test.outside_description);
  return verdict;
}

Verdict Relaxer::verdict_on_region(const Output& output, Verdict failure) {
  const Bounded<Extended> reference = exactly<Extended>(failure.expected);
  for (const Relaxation* row : witness_.policy.relaxations) {
    if (row->admits != nullptr && !row->is_in_baseline &&
        row->admits({witness_, output, reference, failure, *this}))
      return relaxed(std::move(failure), row->id, row->reason);
  }
  if (witness_.test.outside_description.empty()) return failure;
  return relaxed(std::move(failure), kOutsideDescription, witness_.test.outside_description);
}

std::optional<Verdict> Relaxer::verdict_on(const Output& output, Index index, Number observed,
                                           const Bounded<Extended>& reference,
                                           const ElementOutcome& outcome) {
  Verdict verdict{.outcome = outcome.outcome,
                  .oracle = oracle_of(witness_.test),
                  .symptom = symptom_of(outcome.miss),
                  .index = std::move(index),
                  .observed = observed,
                  .expected = reference.number(),
                  .error = outcome.error,
                  .allowed = outcome.allowed,
                  .reference_bits = witness_.reference.bits()};
  if (outcome.outcome != Outcome::kFail)
    return completed(std::move(verdict), (reference.flags & kOutOfRange) != 0);
  bool has_tried_all = true;
  for (std::size_t i = 0; i < output.accepted.size(); ++i) {
    const auto other = witness_.reference.at(output.accepted[i].reference, verdict.index, witness_.profile);
    if (!other) {
      has_tried_all = false;
      continue;
    }
    const ElementOutcome by_other = judge_element(observed, *other, output.dtype, witness_.profile);
    if (by_other.outcome != Outcome::kFail)
      return relaxed(std::move(verdict), fmt::format("{}-{}", kAcceptedFormula, i + 1),
                     output.accepted[i].reason);
    verdict.allowed = larger(verdict.allowed, by_other.allowed);
  }
  for (const Relaxation* row : witness_.policy.relaxations) {
    if (row->admits != nullptr && row->id != withheld_ &&
        row->admits({witness_, output, reference, verdict, *this}))
      return relaxed(std::move(verdict), row->id, row->reason);
  }
  if (!has_tried_all) return std::nullopt;
  return completed(std::move(verdict), false);
}

}  // namespace ulpfuzz
