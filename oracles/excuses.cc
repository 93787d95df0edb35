#include "oracles/excuses.h"

#include "engine/generate/plan.h"
#include "oracles/kernel_freedom.h"

namespace ulpfuzz {
namespace {

constexpr Wide kRoundingsOfWideSum = 3;

void excuse(Verdict& verdict, std::string_view reason) {
  verdict.fit = Fit::kSuspect;
  verdict.detail = reason;
}

void excuse_by_accepted(const Excuses& given, const Output& output, Verdict& verdict) {
  for (auto accepted = output.accepted.begin();
       accepted != output.accepted.end() && verdict.fit == Fit::kFail; ++accepted) {
    const auto other = given.truth.at(accepted->truth, verdict.index, given.profile);
    const ElementFit fit =
        other ? fit_element(verdict.observed, *other, output.dtype, given.profile) : ElementFit{};
    if (fit.fit == Fit::kFail) {
      verdict.allowed = larger(verdict.allowed, fit.allowed);
    } else {
      excuse(verdict, accepted->reason);
    }
  }
}

void excuse_by_profile(const Excuses& given, const Output& output, const Profile& other,
                       std::string_view reason, Verdict& verdict) {
  if (verdict.fit != Fit::kFail || other == given.profile) return;
  const auto truth = given.truth.at(output.truth, verdict.index, other);
  if (truth && fit_element(verdict.observed, *truth, output.dtype, other).fit != Fit::kFail)
    excuse(verdict, reason);
}

void excuse_by_overflow(const Excuses& given, const Output& output, Verdict& verdict) {
  Output one = output;
  Profile overflowing = given.profile;
  overflowing.overflows = true;
  std::vector<NodeId> formulas = {output.truth};
  for (const Accepted& accepted : output.accepted) formulas.push_back(accepted.truth);
  for (const NodeId formula : formulas) {
    if (verdict.fit != Fit::kFail) return;
    const auto truth = given.truth.at(formula, verdict.index, given.profile);
    one.truth = formula;
    if (truth && (truth->flags & kOutOfRange) != 0)
      excuse_by_profile(given, one, overflowing, kLeavesRange, verdict);
  }
}

// Of the steps' results, the coarsest half type.
std::optional<DType> half_of(const Trial& trial) {
  std::optional<DType> half;
  for (const std::vector<Output>& outputs : trial.formula.step_outputs) {
    if (is_half(outputs.front().dtype) && half != DType::kBFloat16) half = outputs.front().dtype;
  }
  return half;
}

// Half types should be computed in float32. A kernel that is not is still sound while its functions
// stay inside the hard bound of half precision, and its sums inside the tight one.
void excuse_by_half_arithmetic(const Excuses& given, const Output& output, DType half, Verdict& verdict) {
  const bool is_kernel = is_users_kernel(given.trial);
  Profile in_half = is_kernel ? with_rescaled_inputs(given.trial, output, given.profile) : given.profile;
  in_half.half_accumulator = half;
  in_half.function_ulps = both(in_half.function_ulps.hard);
  // A narrow accumulator is what its author wants to hear of. Partial sums may still be stored in half.
  // And no accumulator, however narrow, explains the loss of a whole value that those roundings do not.
  if (is_kernel || verdict.error >= magnitude(verdict.expected)) in_half.sum_cap = kRoundingsOfWideSum;
  const bool is_derivative = !given.trial.drawn.derivatives.empty();
  std::vector<NodeId> formulas = {output.truth};
  for (const Accepted& accepted : output.accepted) {
    if (is_derivative) formulas.push_back(accepted.truth);
  }
  for (const NodeId formula : formulas) {
    const auto truth = given.truth.at(formula, verdict.index, in_half);
    if (!truth) continue;
    const Bounded<Wide>& element = *truth;
    const Wide allowed = allowance(element, output.dtype, in_half).tight;
    // Between several calls, the rounding to half precision is certain, and so is what it does to the bound.
    const bool is_several = is_derivative || given.trial.formula.step_outputs.size() > 1;
    const bool is_unbounded = std::isinf(allowed) || (element.flags & (kUnspecified | kIndeterminate)) != 0;
    if (is_unbounded ? is_several : verdict.error <= allowed) return excuse(verdict, kHalfArithmetic);
  }
}

// A bound allows for the distance to zero, but not for what a function does there: a pole, a branch cut, 0 /
// 0.
bool has_flushed_input(const Excuses& given, const Output& output, const Index& index) {
  const bool is_pointwise = given.trial.formula.graph.is_pointwise(output.truth);
  return is_pointwise && std::ranges::any_of(given.trial.drawn.inputs, [&](const Input& input) {
           const Tensor& tensor = *input.tensor;
           if (!is_inexact(tensor.dtype) || tensor.count() == 0) return false;
           const Format& format = format_of(given.profile.accumulator_of(tensor.dtype));
           const auto is_subnormal = [&](Wide part) {
             return part != 0 && std::fabs(part) < format.min_normal;
           };
           const Number value = tensor.at(wrapped_position(index, tensor.shape));
           return given.profile.flushing_in(format).inputs &&
                  (is_subnormal(value.re) || is_subnormal(value.im));
         });
}

Wide binades_from_one(Number value) {
  const Wide size = magnitude(value);
  return size > 0 ? std::fabs(std::log2(size)) : 0;
}

// Of the element at `only`. With none, of the furthest if each is a factor by itself, and else of the
// largest, which is what sums and norms are of the size of.
Wide binades_of(const Tensor& tensor, const Index* only, bool is_pointwise) {
  if (tensor.count() == 0 || !is_inexact(tensor.dtype)) return 0;
  if (only != nullptr) return binades_from_one(tensor.at(wrapped_position(*only, tensor.shape)));
  Wide largest = 0;
  Wide smallest = 1;
  for (std::int64_t i = is_uniform(tensor) ? 1 : tensor.count(); i-- > 0;) {
    const Wide size = magnitude(tensor.at(i));
    largest = std::max(largest, size);
    if (is_pointwise && size > 0) smallest = std::min(smallest, size);
  }
  return std::max(binades_from_one({largest}), binades_from_one({smallest}));
}

// A derivative may divide by a reduction's result, so the smallest of those counts too.
Wide binades_of(const Array<Wide>& result, const Index* only, bool is_reduced) {
  if (only != nullptr) return binades_from_one(result.at(*only).number());
  Wide most = 0;
  for (const Bounded<Wide>& element : *result.storage) {
    if (element.size() > (is_reduced ? element.error.hard : 1))
      most = std::max(most, binades_from_one(element.number()));
  }
  return most;
}

}  // namespace

std::string range_excuse(const ElementFit& fit, const Bounded<Wide>& truth) {
  return std::string(fit.fit == Fit::kSuspect && (truth.flags & kOutOfRange) != 0 ? kLeavesRange : "");
}

// A derivative multiplies its seeds by powers of the inputs and of the result, in an order of the library's
// choosing, and stores each step in the dtype. The k-th takes up to 2k + 1 of the one, or k + 1 of the other.
Excuses::Reach Excuses::reach_at(const Output& output, const Index& index) const {
  if (reach_everywhere) return *reach_everywhere;
  const Case& drawn = trial.drawn;
  const std::vector<Output>& outputs = trial.formula.step_outputs.front();
  const Output& function = outputs[main_output(outputs)];
  const bool is_pointwise = trial.formula.graph.is_pointwise(function.truth);
  const bool is_local = is_pointwise && function.shape == output.shape;
  const Index* only = is_local ? &index : nullptr;
  Wide inputs = 0;
  for (const Input& input : drawn.own_inputs())
    inputs = std::max(inputs, binades_of(*input.tensor, only, is_pointwise));
  for (const Value& argument : drawn.steps.front().arguments) {
    // Elsewhere a float is a norm's eps, which is added.
    if (argument.is<double>() && is_pointwise)
      inputs = std::max(inputs, binades_from_one({argument.number()}));
  }
  const Array<Wide>* result = truth.of(function.truth, profile);
  const bool is_reduced = drawn.own_inputs().size() == 1 &&
                          element_count(function.shape) <= drawn.inputs.front().tensor->count() &&
                          function.shape != drawn.inputs.front().tensor->shape;
  const auto order = static_cast<Wide>(drawn.derivatives.size());
  Reach reach{std::max(inputs * (2 * order + 1),
                       result == nullptr ? 0 : binades_of(*result, only, is_reduced) * (order + 1))};
  for (const Derivative& each : drawn.derivatives)
    reach.of_seeds += binades_of(*drawn.inputs[each.seed].tensor, only, is_pointwise);
  if (!is_local) reach_everywhere = reach;
  return reach;
}

Verdict Excuses::verdict(const Output& output, Index index, Number observed, const Bounded<Wide>& element,
                         const ElementFit& fit) const {
  Verdict made{fit.fit,
               oracle_of(trial),
               static_cast<Symptom>(fit.miss),
               range_excuse(fit, element),
               0,
               std::move(index),
               observed,
               element.number(),
               fit.error,
               fit.allowed};
  excuse_by_accepted(*this, output, made);
  excuse_by_overflow(*this, output, made);
  if (made.fit == Fit::kFail && profile.has_fast_convolutions) {
    const auto known = fast_convolutions.try_emplace(output.truth.index, trial, output, truth, profile).first;
    if (known->second.explains(made)) excuse(made, kFastConvolution);
  }
  if (made.fit == Fit::kFail && has_flushed_input(*this, output, made.index)) excuse(made, kFlushedInput);
  if (made.fit == Fit::kFail && is_users_kernel(trial)) {
    if (!is_order_critical) is_order_critical = may_leave_range_in_other_order(trial, output, profile);
    if (*is_order_critical && is_lost_to_range(made.observed, output.dtype, profile))
      excuse(made, kOtherOrder);
    if (std::isnan(made.expected.re) && may_skip_masked_terms(trial, output)) excuse(made, kMaskedTerm);
    if (!is_finite(made.expected) && !is_finite(made.observed) && has_infinite_term(trial, output))
      excuse(made, kInfiniteTerm);
    const Profile rescaled = with_rescaled_inputs(trial, output, profile);
    excuse_by_profile(*this, output, rescaled, kRescaled, made);
    if (static_cast<Wide>(trial.drawn.elements()) > profile.sum_cap)
      excuse_by_profile(*this, output, with_long_sums(rescaled), kLongSum, made);
  }
  if (made.symptom == Symptom::kValue && !trial.drawn.derivatives.empty()) {
    Profile merged = profile;
    merged.merges_sums = true;
    excuse_by_profile(*this, output, merged, kMergedSums, made);
  }
  const std::optional<DType> half = half_of(trial);
  const bool is_chained = (element.flags & kChained) != 0;
  if (made.fit == Fit::kFail && half && (made.symptom == Symptom::kValue || is_chained) &&
      (element.flags & kRounded) != 0)
    excuse_by_half_arithmetic(*this, output, *half, made);
  if (made.fit != Fit::kFail || trial.drawn.derivatives.empty() || !admits_any_order) return made;
  const Reach reach = reach_at(output, made.index);
  // What cancels to nothing is no factor.
  const Wide of_slope = magnitude(made.expected) > made.allowed.hard ? binades_from_one(made.expected) : 0;
  if (std::max(reach.of_factors, of_slope) + reach.of_seeds + 1 >
      -std::log2(format_of(output.dtype).min_normal))
    excuse(made, kFactorsLeaveRange);
  return made;
}

}  // namespace ulpfuzz
