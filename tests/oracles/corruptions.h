// Corrupts the right result of a test case as a kernel's bugs do, to measure what the oracles let through.
#pragma once

#include <functional>

#include "core/cases/random.h"
#include "oracles/judge.h"
#include "oracles/nearness.h"

namespace ulpfuzz {

// The first output's true values come from the scalar steps, which share no arithmetic with the tiles.
struct Truth {
  Array<Extended> elements;
  // The values, rounded to the output's dtype.
  Tensor right;
};

inline std::optional<Truth> truth_of(const TestCase& test, const std::vector<SharedTensor>& inputs) {
  const Output& output = test.formula.outputs.front();
  Budget budget(Budget::kMostWork / 8);
  const auto arrays = evaluate({test.formula.graph, inputs, nullptr, Profile{}, budget}, {output.reference},
                               Precision::kExtended);
  if (!arrays) return std::nullopt;
  Truth truth{arrays->front(), filled(output.dtype, output.shape, {})};
  std::int64_t flat = 0;
  walk(output.shape, truth.elements.strides, truth.elements.offset,
       [&](std::int64_t at) { truth.right.set(flat++, truth.elements[at].number()); });
  return truth;
}

struct ResultCorruption {
  std::string_view name;
  // Returns nothing where the corruption does not apply.
  std::optional<Tensor> (*apply)(const TestCase& test, const Truth& truth, Random& random);
};

inline std::optional<Tensor> right_for_changed_input(const TestCase& test,
                                                     const std::function<void(Tensor&)>& change) {
  std::vector<SharedTensor> inputs = test.drawn.tensors();
  if (inputs.empty() || inputs.front()->count() == 0) return std::nullopt;
  Tensor changed = *inputs.front();
  change(changed);
  inputs.front() = std::make_shared<const Tensor>(std::move(changed));
  const std::optional<Truth> truth = truth_of(test, inputs);
  return truth ? std::optional(truth->right) : std::nullopt;
}

inline const std::array kEveryCorruption = {
    ResultCorruption{"four bounds' error",
                     [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                       Tensor wrong = truth.right;
                       const std::int64_t place = random.between(0, wrong.count() - 1);
                       const Bounded<Extended>& element = truth.elements.at(unflatten(place, wrong.shape));
                       const Extended bound = allowance(element, wrong.dtype, {}).hard;
                       if (!is_inexact(wrong.dtype) || !std::isfinite(bound)) return std::nullopt;
                       wrong.set(place,
                                 {element.re + 4 * std::max(bound, ulp(format_of(wrong.dtype), element.re)),
                                  element.im});
                       return wrong;
                     }},
    ResultCorruption{"zeroed tile",
                     [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                       Tensor wrong = truth.right;
                       Box tile = element_box(unflatten(random.between(0, wrong.count() - 1), wrong.shape));
                       for (std::size_t axis = std::max<std::size_t>(tile.shape.size(), 2) - 2;
                            axis < tile.shape.size(); ++axis)
                         tile.set(axis, tile.start[axis] / 16 * 16,
                                  std::min<std::int64_t>(16, wrong.shape[axis] - tile.start[axis] / 16 * 16));
                       const Strides strides = contiguous_strides(wrong.shape);
                       walk(tile.shape, strides, tile.offset(strides),
                            [&](std::int64_t at) { wrong.set(at, {}); });
                       return wrong;
                     }},
    ResultCorruption{"dropped term",
                     [](const TestCase& test, const Truth&, Random&) {
                       return right_for_changed_input(test, [](Tensor& x) {
                         const std::int64_t row = x.shape.empty() ? 1 : x.shape.back();
                         for (std::int64_t i = row - 1; i < x.count(); i += row) x.set(i, {});
                       });
                     }},
    ResultCorruption{"swapped elements",
                     [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                       Tensor wrong = truth.right;
                       const std::int64_t a = random.between(0, wrong.count() - 1);
                       const std::int64_t b = random.between(0, wrong.count() - 1);
                       wrong.set(a, truth.right.at(b));
                       wrong.set(b, truth.right.at(a));
                       return wrong;
                     }},
    ResultCorruption{"narrower precision",
                     [](const TestCase& test, const Truth&, Random&) {
                       return right_for_changed_input(test, [](Tensor& x) {
                         if (!is_inexact(x.dtype)) return;
                         ValueSet narrower = format_of(x.dtype);
                         narrower.unit_roundoff = std::ldexp(1.0L, -narrower.digits / 2);
                         for (std::int64_t i = 0; i < x.count(); ++i)
                           x.set(i, {round_to(narrower, x.at(i).re), round_to(narrower, x.at(i).im)});
                       });
                     }},
};

// Whether an element is grossly off, as docs/tolerances.md defines that. An element does not count if the op
// leaves it open, as at a derivative's kink; if its error is under 2^-10 of the inputs, since its terms have
// cancelled; or if it is infinite for a true value that one rounding could take there.
inline bool is_gross(const TestCase& test, const Tensor& wrong, const Truth& truth) {
  const Extended scale = quantile_of(truth.right, kScaleShare);
  const Format& format = format_of(wrong.dtype);
  Extended least = kInfinity;
  for (const Input& input : test.drawn.inputs) {
    const Extended size = is_inexact(input.tensor->dtype) ? quantile_of(*input.tensor, 0.25) : 0;
    if (size > 0) least = std::min(least, size);
  }
  ReferenceValues reference(test, Precision::kExtended);
  const NodeId root = test.formula.outputs.front().reference;
  for (std::int64_t i = 0; i < wrong.count(); ++i) {
    const Number got = wrong.at(i);
    if (closeness(got, truth.right.at(i), scale, wrong.dtype) != Closeness::kGross) continue;
    const Index index = unflatten(i, wrong.shape);
    const Bounded<Extended>& element = truth.elements.at(index);
    const bool is_at_limit =
        is_inexact(wrong.dtype)
            ? !is_finite(got) && (element.flags & kRounded) != 0 && element.size() > format.max / 2
            : !(element.re >= format.lowest && element.re <= format.max);
    if ((element.flags & (kUnspecified | kIndeterminate | kPole)) != 0 || is_at_limit) continue;
    if (std::isfinite(least) && magnitude({got.re - element.re, got.im - element.im}) <= 0x1p-10L * least)
      continue;
    const auto one_sided =
        test.drawn.derivatives.empty() ? std::nullopt : reference.at(root, index, {.picks_a_side = true});
    if (!one_sided || 64 * one_sided->error.hard >= element.error.hard) return true;
  }
  return false;
}

// Names what the oracles make of a result: "fails", "not judged", "suspect", or "passes", which is silence.
struct Fate {
  std::string_view outcome;
  std::string relaxation;
};

inline Fate fate_of(const TestCase& test, const Tensor& result, Policy policy) {
  const TargetInfo target;
  policy.oracles = {OracleName::kReference, OracleName::kGradient};
  policy.measures_accuracy = false;
  policy.targets = {&target};
  const Judgement judgement =
      judge(test, {Returned{{result}}}, policy, Precision::kExtended).judgements.front();
  if (judgement.fails()) return {"fails"};
  Fate fate{!judgement.is_judged() ? "not judged" : judgement.verdicts.empty() ? "passes" : "suspect"};
  for (const Verdict& each : judgement.verdicts) {
    if (each.relaxation) fate.relaxation = each.relaxation->id;
  }
  return fate;
}

}  // namespace ulpfuzz
