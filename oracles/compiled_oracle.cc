#include "oracles/compiled_oracle.h"

#include <fmt/format.h>

#include <map>

#include "core/base/error.h"
#include "core/program/text.h"
#include "oracles/compiled_norms.h"
#include "oracles/compiled_values.h"

namespace ulpfuzz {
namespace {

CompiledVerdict failing(Symptom symptom, std::string text) {
  return {Agreement::kFails, symptom, std::move(text)};
}

std::string leaf_text(const Leaf& leaf) {
  if (const auto* text = std::get_if<std::string>(&leaf.value)) return one_line(*text, 80);
  const auto* number = std::get_if<double>(&leaf.value);
  return number != nullptr ? number_text({*number}, DType::kFloat64) : "a tensor";
}

// Python computes in float64, but a number that was read from a tensor may have only half of float32's
// digits.
CompiledVerdict judge_python(const Leaf& got, const Leaf& eager, const Comparison& whole) {
  const auto* a = std::get_if<double>(&got.value);
  const auto* b = std::get_if<double>(&eager.value);
  const bool are_numbers = a != nullptr && b != nullptr;
  if (are_numbers ? identical({*a}, {*b}) : got.value == eager.value) return {};
  if (are_numbers && std::fabs(*a - *b) <= (whole.reads_values ? 0x1p-10 : 0x1p-40) * std::fabs(*b))
    return {Agreement::kWithinRounding};
  return failing(Symptom::kState, fmt::format("leaves {} where {} leaves {}, in {}", leaf_text(got),
                                              whole.reference, leaf_text(eager), eager.place));
}

CompiledVerdict judge_aliasing(const Leaf& got, const Leaf& eager) {
  CompiledVerdict verdict = failing(
      Symptom::kAliasing,
      got.shares.empty() ? fmt::format("gives {} memory of its own, where uncompiled it shares that of {}",
                                       got.place, eager.shares)
                         : fmt::format("makes {} share the memory of {}, which uncompiled it does not",
                                       got.place, got.shares));
  verdict.other_place = got.shares.empty() ? eager.shares : got.shares;
  return verdict;
}

CompiledVerdict judge_leaf(const Leaf& got, const Leaf& eager, const Comparison& whole) {
  const auto* observed = std::get_if<Tensor>(&got.value);
  const auto* expected = std::get_if<Tensor>(&eager.value);
  if (observed == nullptr || expected == nullptr) return judge_python(got, eager, whole);
  const auto wrong_form = [&](Symptom symptom, std::string_view own, std::string_view right) {
    return failing(symptom,
                   fmt::format("gives {} where {} gives {}, in {}", own, whole.reference, right, got.place));
  };
  if (observed->dtype != expected->dtype)
    return wrong_form(Symptom::kDType, name_of(observed->dtype), name_of(expected->dtype));
  if (got.kind != eager.kind) return wrong_form(Symptom::kDType, got.kind, eager.kind);
  const bool is_same_shape = observed->shape == expected->shape;
  CompiledVerdict values = is_same_shape ? judge_values(*observed, eager, whole.reference)
                                         : wrong_form(Symptom::kShape, "shape " + tuple_text(observed->shape),
                                                      tuple_text(expected->shape));
  if (values.agreement > Agreement::kWithinRounding && !eager.doubt.empty())
    values = {.agreement = Agreement::kUndecided, .text = "it has " + eager.doubt};
  if (values.fails()) return values;
  if (got.shares != eager.shares) return judge_aliasing(got, eager);
  if (eager.needs_gradient && !got.needs_gradient)
    return failing(Symptom::kState, fmt::format("cuts {} off from the gradient", got.place));
  return values;
}

CompiledVerdict judge_leaves(const std::vector<Leaf>& compiled, const std::vector<Leaf>& eager,
                             const Comparison& whole) {
  CompiledVerdict worst;
  bool is_any_blunt = false;
  const auto compare = [&](const Leaf& got, const Leaf& expected) {
    CompiledVerdict verdict = judge_leaf(got, expected, whole);
    is_any_blunt = is_any_blunt || (expected.errors && is_blunt(*expected.errors));
    if (verdict.agreement <= worst.agreement) return;
    worst = std::move(verdict);
    worst.place = expected.place;
    worst.is_of_gradient = expected.is_gradient();
  };
  std::map<std::string_view, const Leaf*> unmatched;
  for (const Leaf& each : compiled) unmatched[each.place] = &each;
  for (const Leaf& each : eager) {
    const auto got = unmatched.extract(each.place);
    compare(got ? *got.mapped() : Leaf{each.place, "nothing"}, each);
  }
  for (const auto& [place, each] : unmatched) compare(*each, {each->place, "nothing"});
  worst.is_blunt = is_any_blunt;
  return worst;
}

}  // namespace

CompiledVerdict judge(const Comparison& comparison) {
  const auto* eager_error = std::get_if<CallError>(&comparison.eager);
  const auto* error = std::get_if<CallError>(&comparison.compiled);
  if (error != nullptr && (eager_error != nullptr || error->is_refusal))
    return {Agreement::kRefused, Symptom::kRaises, "it raised " + error->message};
  if (eager_error != nullptr)
    return {.agreement = Agreement::kUndecided,
            .text = fmt::format("it returned, and {} raises {}", comparison.reference, eager_error->message)};
  CompiledVerdict verdict =
      error != nullptr
          ? failing(Symptom::kRaises, "runs uncompiled, and compiled it raises " + error->message)
          : judge_leaves(std::get<std::vector<Leaf>>(comparison.compiled),
                         std::get<std::vector<Leaf>>(comparison.eager), comparison);
  if (error != nullptr) verdict.site = error->site;
  if (verdict.agreement > Agreement::kWithinRounding && !comparison.doubt.empty())
    return {.agreement = Agreement::kUndecided, .text = "it has " + comparison.doubt};
  return verdict;
}

}  // namespace ulpfuzz
