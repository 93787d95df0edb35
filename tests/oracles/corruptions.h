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

struct Corruption {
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

inline const std::array kCorruptions = {
    Corruption{"four bounds' error",
               [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                 Tensor wrong = truth.right;
                 const std::int64_t place = random.between(0, wrong.count() - 1);
                 const Bounded<Extended>& element = truth.elements.at(unflatten(place, wrong.shape));
                 const Extended bound = allowance(element, wrong.dtype, {}).hard;
                 if (!is_inexact(wrong.dtype) || !std::isfinite(bound)) return std::nullopt;
                 wrong.set(place, {element.re + 4 * std::max(bound, ulp(format_of(wrong.dtype), element.re)),
                                   element.im});
                 return wrong;
               }},
    Corruption{"zeroed tile",
               [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                 Tensor wrong = truth.right;
                 Box tile = element_box(unflatten(random.between(0, wrong.count() - 1), wrong.shape));
                 for (std::size_t axis = std::max<std::size_t>(tile.shape.size(), 2) - 2;
                      axis < tile.shape.size(); ++axis)
                   tile.set(axis, tile.start[axis] / 16 * 16,
                            std::min<std::int64_t>(16, wrong.shape[axis] - tile.start[axis] / 16 * 16));
                 const Strides strides = contiguous_strides(wrong.shape);
                 walk(tile.shape, strides, tile.offset(strides), [&](std::int64_t at) { wrong.set(at, {}); });
                 return wrong;
               }},
    Corruption{"dropped term",
               [](const TestCase& test, const Truth&, Random&) {
                 return right_for_changed_input(test, [](Tensor& x) {
                   const std::int64_t row = x.shape.empty() ? 1 : x.shape.back();
                   for (std::int64_t i = row - 1; i < x.count(); i += row) x.set(i, {});
                 });
               }},
    Corruption{"swapped elements",
               [](const TestCase&, const Truth& truth, Random& random) -> std::optional<Tensor> {
                 Tensor wrong = truth.right;
                 const std::int64_t a = random.between(0, wrong.count() - 1);
                 const std::int64_t b = random.between(0, wrong.count() - 1);
                 wrong.set(a, truth.right.at(b));
                 wrong.set(b, truth.right.at(a));
                 return wrong;
               }},
    Corruption{"narrower precision",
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

// Whether an element is grossly off, as docs/tolerances.md defines that, where the op specifies the element.
inline bool is_gross(const Tensor& wrong, const Truth& truth) {
  const Extended scale = quantile_of(truth.right, kScaleShare);
  for (std::int64_t i = 0; i < wrong.count(); ++i) {
    if (closeness(wrong.at(i), truth.right.at(i), scale, wrong.dtype) != Closeness::kGross) continue;
    const Bounded<Extended>& element = truth.elements.at(unflatten(i, wrong.shape));
    const Format& range = format_of(wrong.dtype);
    const bool overflows =
        !is_inexact(wrong.dtype) && !(element.re >= range.lowest && element.re <= range.max);
    if ((element.flags & (kUnspecified | kIndeterminate | kPole)) == 0 && !overflows) return true;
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
