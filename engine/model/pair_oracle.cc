#include "engine/model/pair_oracle.h"

#include <fmt/format.h>

#include "core/program/text.h"
#include "engine/model/model_finding.h"
#include "oracles/compiled_values.h"

namespace ulpfuzz::model {
namespace {

// A tensor is ill-conditioned if rounding can move an element by this share of the tensor's size.
constexpr Extended kIllConditionedShare = 0.125L;

// An input amplifies roundings if its spreads are this many times those of an ordinary input. A result must
// then be this many bounds off, which allows for a shared error in a sum of a thousand terms.
constexpr Extended kAmplifying = 4;
constexpr Extended kSharedErrorBounds = 32;

const Tensor* tensor_at(const Outputs& outputs, const std::string& place) {
  const auto found =
      std::ranges::find_if(outputs.tensors, [&](const auto& each) { return each.first == place; });
  return found == outputs.tensors.end() ? nullptr : &found->second;
}

const Shadow* shadow_at(const Side& side, const std::string& place, const Shape& shape) {
  const auto found = side.shadows.by_place.find(place);
  const bool fits = found != side.shadows.by_place.end() && found->second.values.shape == shape &&
                    found->second.spread.shape == shape;
  return fits ? &found->second : nullptr;
}

std::string too_wide_text(const std::string& place) {
  return fmt::format("the targets differ in {}, where rounding can give almost any answer", place);
}

Tensor in_dtype(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  Tensor cast = filled(dtype, tensor.shape, {});
  for (std::int64_t i = 0; i < tensor.count(); ++i) cast.set(i, tensor.at(i));
  return cast;
}

// Returns the widest spread at a place as a share of the root mean square there, or 0 if it has no floats.
Extended relative_spread(const Shadows& shadows, const std::string& place) {
  const auto shadow = shadows.by_place.find(place);
  if (shadow == shadows.by_place.end() || !is_inexact(shadow->second.values.dtype)) return 0;
  const auto& [values, spread] = shadow->second;
  Extended squares = 0;
  Extended widest = 0;
  for (std::int64_t i = 0; i < std::min(values.count(), spread.count()); ++i) {
    if (!is_finite(values.at(i))) continue;
    squares += magnitude(values.at(i)) * magnitude(values.at(i));
    widest = std::max(widest, spread.at(i).re);
  }
  return widest == 0 ? 0 : widest / std::sqrt(squares / values.count());
}

// Near a pole, as where a norm is all but zero, an error is not proportional to the roundings that cause it,
// and so no spread bounds it. The search for NaNs goes to just such inputs.
bool is_ill_conditioned(const Side& side, const std::string& place) {
  return relative_spread(side.shadows, place) > kIllConditionedShare;
}

// Holds `observed`, which is of the side `own`, to the other side's value and replay.
CompiledVerdict judge_against(const Tensor& observed, const Side& own, const Tensor& peer, const Side& other,
                              const std::string& place) {
  Leaf leaf{place, in_dtype(peer, observed.dtype)};
  const Shadow* theirs = shadow_at(other, place, observed.shape);
  const Shadow* ours = shadow_at(own, place, observed.shape);
  if (theirs != nullptr && ours != nullptr) {
    Tensor& spread = leaf.shadow.emplace(*theirs).spread;
    for (std::int64_t i = 0; i < spread.count() && ours != theirs; ++i)
      spread.set(i, {std::max(spread.at(i).re, ours->spread.at(i).re)});
  }
  CompiledVerdict verdict = judge_values(observed, leaf, "the other target");
  const std::string& doubt = own.shadows.doubt.empty() ? other.shadows.doubt : own.shadows.doubt;
  if (verdict.agreement > Agreement::kWithinRounding && (!doubt.empty() || !leaf.shadow))
    return {.agreement = Agreement::kUndecided,
            .text = "it has " + (doubt.empty() ? "no replay in float64" : doubt)};
  if (verdict.agreement == Agreement::kUndecided) verdict.text = too_wide_text(place);
  return verdict;
}

}  // namespace

PairVerdict judge_pair(const Side& first, const Side& second) {
  PairVerdict pair;
  std::vector<std::string> places;
  for (const Side* side : {&first, &second}) {
    for (const auto& [place, tensor] : side->outputs.tensors) {
      if (side == &first || tensor_at(first.outputs, place) == nullptr) places.push_back(place);
    }
  }
  const auto is_unbounded = [&](const std::string& place) {
    return is_ill_conditioned(first, place) || is_ill_conditioned(second, place);
  };
  // Every gradient passes through the results, and so shares their poles.
  const bool has_unbounded_result = std::ranges::any_of(
      places, [&](const std::string& each) { return each.starts_with("result") && is_unbounded(each); });
  for (const std::string& place : places) {
    const Tensor* a = tensor_at(first.outputs, place);
    const Tensor* b = tensor_at(second.outputs, place);
    const bool is_gradient = is_gradient_place(place);
    if (is_gradient && (first.outputs.ending.is_backward || second.outputs.ending.is_backward)) continue;
    // A gradient that one side leaves out is zero. A module that one side does not call proves nothing.
    Tensor zeros;
    if (a == nullptr || b == nullptr) {
      if (place.starts_with("modules[")) continue;
      const Tensor& present = a != nullptr ? *a : *b;
      (a == nullptr ? a : b) = &(zeros = filled(present.dtype, present.shape, {}));
    }
    CompiledVerdict verdict;
    bool blames_first = false;
    if (a->shape != b->shape) {
      const std::string doubt = first.shadows.doubt + second.shadows.doubt;
      verdict = {doubt.empty() ? Agreement::kFails : Agreement::kUndecided, Symptom::kShape,
                 "it has " + doubt};
    } else {
      verdict = judge_against(*b, second, *a, first, place);
    }
    if (a->shape == b->shape && !verdict.fails() && &first.shadows != &second.shadows) {
      CompiledVerdict reverse = judge_against(*a, first, *b, second, place);
      blames_first = reverse.fails();
      if (blames_first) verdict = std::move(reverse);
    }
    if (verdict.fails() && verdict.element && ((is_gradient && has_unbounded_result) || is_unbounded(place)))
      verdict = {.agreement = Agreement::kUndecided, .text = too_wide_text(place)};
    if (verdict.element && verdict.element->allowed > 0 && std::isfinite(verdict.element->error))
      pair.ratio =
          std::max(pair.ratio, static_cast<double>(verdict.element->error / verdict.element->allowed));
    if (verdict.agreement == Agreement::kUndecided)
      (is_gradient ? pair.are_gradients_decided : pair.are_results_decided) = false;
    if (verdict.agreement <= pair.verdict.agreement) continue;
    pair.verdict = std::move(verdict);
    pair.verdict.place = place;
    pair.verdict.is_of_gradient = is_gradient;
    pair.blames_first = blames_first;
    pair.shape = a->shape != b->shape ? std::optional(a->shape) : std::nullopt;
  }
  return pair;
}

bool may_be_shared_rounding(const CompiledVerdict& failure, const Shadows& here, const Shadows& ordinary) {
  const std::optional<CompiledElement>& element = failure.element;
  if (!element || (!failure.is_of_gradient && element->error > kSharedErrorBounds * element->allowed))
    return false;
  return std::ranges::any_of(here.by_place, [&](const auto& each) {
    const std::string& place = each.first;
    const Extended usual = relative_spread(ordinary, place);
    return (place == failure.place || !is_gradient_place(place)) && usual > 0 &&
           relative_spread(here, place) > kAmplifying * usual;
  });
}

}  // namespace ulpfuzz::model
