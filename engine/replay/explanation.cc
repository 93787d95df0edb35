#include "engine/replay/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace ulpfuzz {
namespace {

// A tensor whose wide norm is under this share of its real one is zero but for rounding, as the gradient of
// an attention's key bias is. It has no digits to lose, so its relative error says nothing.
constexpr double kVanishing = 0x1p-20;

using Steps = std::span<const ExplainedStep>;

ModelPlace place_of(const ExplainedStep& step) {
  return {step.module, step.source, step.api, step.is_backward};
}

bool vanishes(const ExplainedStep& step) { return step.wide_norm <= kVanishing * step.norm; }

double relative(const ExplainedStep& step, double error) {
  return vanishes(step) ? 0 : error / std::max(step.norm, step.wide_norm);
}

bool is_finite(const ExplainedStep& step) { return !step.has_nan && !step.has_infinity; }

// The script's results are what it reads, and what it computes and never uses again.
std::vector<bool> results_among(Steps steps) {
  std::vector<bool> is_result(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    is_result[i] = !steps[i].is_auxiliary;
    for (const std::size_t input : steps[i].inputs) is_result.at(input) = false;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) is_result[i] = is_result[i] || steps[i].is_read;
  return is_result;
}

// For each step, the largest factor by which a relative error in it grows on its way to a result. A step's
// inherited error is shared out among its inputs as independent errors would add up.
std::vector<double> gains_of(Steps steps, const std::vector<bool>& is_result) {
  std::vector<double> gains(is_result.begin(), is_result.end());
  for (std::size_t i = steps.size(); i-- > 0;) {
    const ExplainedStep& step = steps[i];
    const auto weight_of = [&](const ExplainedStep& input) {
      return step.is_additive ? input.total : relative(input, input.total);
    };
    // A script that subtracts two ways of computing one thing asks about both.
    const bool is_comparison = vanishes(step) && (step.norm > 0 || step.is_additive) && !step.is_backward;
    double all = 0;
    for (const std::size_t input : step.inputs) all = std::hypot(all, weight_of(steps[input]));
    for (const std::size_t input : step.inputs) {
      const double error = relative(steps[input], steps[input].total);
      if (is_comparison) gains[input] = std::max(gains[input], 1.0);
      if (error == 0) continue;
      const double caused = relative(step, step.inherited) * weight_of(steps[input]) / all;
      gains[input] = std::max(gains[input], gains[i] * caused / error);
    }
  }
  return gains;
}

// An infinity that the script wrote itself, such as an attention mask, has no origin until it makes a NaN.
std::vector<std::optional<std::size_t>> origins_of(Steps steps) {
  std::vector<std::optional<std::size_t>> origins(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const ExplainedStep& step = steps[i];
    if (is_finite(step)) continue;
    bool is_given = step.has_infinite_option;
    for (const StepInput& input : step.described_inputs) {
      is_given = is_given || input.has_infinity;
      const std::optional<std::size_t> origin = input.step ? origins.at(*input.step) : std::nullopt;
      if (origin && (input.has_nan || input.has_infinity))
        origins[i] = std::min(*origin, origins[i].value_or(i));
    }
    const bool is_filled =
        step.has_infinite_option && std::ranges::none_of(step.described_inputs, &StepInput::has_nan);
    if (!origins[i] && !is_filled && (step.has_nan || !is_given)) origins[i] = i;
  }
  return origins;
}

std::string cause_of(const ExplainedStep& step) {
  if (std::ranges::any_of(step.described_inputs, &StepInput::has_nan))
    return "is given NaN from outside the run";
  if (step.is_finite_when_wide && step.has_nan)
    return fmt::format("gives NaN in {}, and not in float64", step.dtype);
  if (step.is_finite_when_wide) return "overflows " + step.dtype;
  if (std::ranges::any_of(step.described_inputs, &StepInput::has_infinity))
    return "makes NaN of infinities that the script gave it";
  if (step.is_backward) return "meets a point where the slope is infinite or undefined";
  return step.has_nan ? "is given a value outside its domain"
                      : "is given a value at a pole, such as a zero divisor";
}

NonFiniteValue nonfinite_value(Steps steps, std::size_t at, PlaceErrors errors) {
  const ExplainedStep& step = steps[at];
  std::set<std::int64_t> calls;
  for (const ExplainedStep& each : steps.first(at + 1)) {
    if (place_of(each) == errors.place) calls.insert(each.call);
  }
  errors.step = step.name;
  NonFiniteValue value{std::move(errors), step.has_nan ? "NaN" : "infinity", std::ssize(calls),
                       cause_of(step)};
  for (const StepInput& input : step.described_inputs) {
    const ExplainedStep* maker = input.step ? &steps[*input.step] : nullptr;
    value.inputs.push_back(maker == nullptr
                               ? input.text
                               : fmt::format("{}, from {} at {}", input.text, maker->api, maker->source));
  }
  return value;
}

}  // namespace

Explanation explain_steps(Steps steps) {
  const std::vector<bool> is_result = results_among(steps);
  const std::vector<double> gains = gains_of(steps, is_result);
  Explanation explanation;
  std::map<ModelPlace, std::size_t> numbers;
  std::vector<double> fills;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const ExplainedStep& step = steps[i];
    const auto [number, is_new] = numbers.try_emplace(place_of(step), numbers.size());
    if (is_new)
      explanation.places.push_back({.place = number->first, .dtype = step.dtype, .step = step.name});
    PlaceErrors& errors = explanation.places[number->second];
    // No error is added past the whole of a value.
    const double own = relative(step, step.own);
    const double added = std::max(own, std::min(own * gains[i], 1.0));
    if (added > errors.added) errors.step = step.name;
    errors.added = std::max(errors.added, added);
    if (!step.is_auxiliary) {
      errors.own = std::max(errors.own, own);
      errors.inherited = std::max(errors.inherited, relative(step, step.inherited));
    }
    fills.resize(numbers.size(), -1);
    const double fill = step.has_infinity && step.is_finite_when_wide ? 1 : step.fill;
    if (fill <= fills[number->second]) continue;
    fills[number->second] = fill;
    errors.dtype = step.dtype;
    errors.headroom = -std::log2(fill);
  }
  const std::vector<std::optional<std::size_t>> origins = origins_of(steps);
  std::size_t first = steps.size();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_result[i]) first = std::min(first, origins[i].value_or(first));
  }
  if (first < steps.size())
    explanation.first_nonfinite =
        nonfinite_value(steps, first, explanation.places[numbers[place_of(steps[first])]]);
  return explanation;
}

}  // namespace ulpfuzz
