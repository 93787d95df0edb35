#include "engine/triage/urgency.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "engine/triage/explain.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// Between these magnitudes, neither exp nor a product of a few values loses all digits of a float32.
constexpr Extended kLeastModerate = 0x1p-7L;
constexpr Extended kMostModerate = 16;
// Integers are pixels and indices, and scalars are also lengths, so ordinary ones are larger.
constexpr Extended kMostModerateCount = 1024;

// A gross error is at least this share of the right value.
constexpr Extended kGrossShare = 1.0L / 16;
// A smaller error may be all that is left of a cancellation, whatever its share.
constexpr Extended kLeastGrossError = 0x1p-10L;
// Arithmetic on moderate values does not err by this much, both plainly and relative to the right value.
constexpr Extended kLeastGarbage = 1e4;
// A bound below this leaves no room for rounding, since every term of the right value is zero.
constexpr Extended kLeastRoundingBound = 0x1p-120L;

enum class Priority : std::uint8_t { kStrayAccess, kGrossByLayout, kGross, kRest };

bool holds_moderate_values(const Tensor& tensor) {
  const Extended most = is_inexact(tensor.dtype) ? kMostModerate : kMostModerateCount;
  const std::int64_t count = is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count();
  for (std::int64_t i = 0; i < count; ++i) {
    const Extended size = magnitude(tensor.at(i));
    if (std::isnan(size) || size > most || (size != 0 && size < kLeastModerate)) return false;
  }
  return true;
}

// Small scalars are ordinary, since every epsilon and learning rate is one.
bool has_moderate_scalars(const Application& step) {
  return std::ranges::none_of(step.arguments, [](const Value& each) {
    return (each.is<double>() || each.is<std::int64_t>()) && std::fabs(each.number()) > kMostModerateCount;
  });
}

bool has_unheld_number(const Case& drawn) {
  if (kind_of(drawn.dtype()) != Kind::kInteger) return false;
  const Format& format = format_of(drawn.dtype());
  const auto is_unheld = [&](Extended value) { return value < format.lowest || value > format.max; };
  // A library treats a tensor of one element as it does a number.
  const auto is_unheld_tensor = [&](const Input& each) {
    return each.tensor->count() == 1 && is_unheld(each.tensor->at(0).re);
  };
  return std::ranges::any_of(drawn.own_inputs(), is_unheld_tensor) ||
         std::ranges::any_of(drawn.steps.front().arguments, [&](const Value& each) {
           return each.is<std::int64_t>() && is_unheld(each.number());
         });
}

// The share is infinite where the right value is zero or an integer.
Extended relative_error(const ElementFigures& element) {
  return element.ulps && is_inexact(element.dtype) ? *element.ulps * ulp(format_of(element.dtype), 1)
                                                   : kInfinity;
}

// A call that is right on a contiguous copy of its values is wrong whatever those values are, unless the
// layout only picks a kernel whose narrow dtype overflows.
bool has_ordinary_input(const Finding& finding) {
  const bool may_overflow = is_narrow(finding.dtype) && finding.symptom != Symptom::kValue && finding.element;
  return (finding.facts.has_moderate_values && !finding.facts.has_unheld_number) ||
         (needs_strides(finding) && !may_overflow);
}

Harm harm_of_element(const Finding& finding, const ElementFigures& element) {
  if (!std::isfinite(element.error)) return Harm::kNotFinite;
  const Extended share = relative_error(element);
  if (has_ordinary_input(finding) && std::min(element.error, share) >= kLeastGarbage)
    return Harm::kStrayAccess;
  if (share >= kGrossShare && element.error >= kLeastGrossError) return Harm::kGross;
  // Bytes from the wrong place may also spell a tiny number.
  const bool is_tiny_garbage = needs_strides(finding) && finding.facts.has_moderate_values && !element.ulps &&
                               element.bound < kLeastRoundingBound;
  return is_tiny_garbage ? Harm::kStrayAccess : Harm::kLostDigits;
}

Priority priority_of(const Finding& finding) {
  const Harm harm = harm_of(finding);
  if (harm == Harm::kStrayAccess) return Priority::kStrayAccess;
  const bool is_gross = harm != Harm::kLostDigits && has_ordinary_input(finding);
  if (is_gross && needs_strides(finding)) return Priority::kGrossByLayout;
  // A regression breaks a program that worked, however small its error is.
  return is_gross || finding.rank == Rank::kRegression ? Priority::kGross : Priority::kRest;
}

// Counts what keeps most programs from meeting the bug. A NaN on moderate values mostly marks one singular
// point, and a wrong dtype leaves the values right.
std::size_t oddities_of(const Finding& finding) {
  const std::array oddities = {finding.facts.has_empty_input, kind_of(finding.dtype) != Kind::kReal,
                               !finding.signature.relation.empty(), finding.symptom == Symptom::kDType,
                               harm_of(finding) == Harm::kNotFinite};
  return finding.signature.derivatives.size() + std::ranges::count(oddities, true);
}

auto plainness_of(const Finding& finding) {
  return std::tuple(priority_of(finding), finding.rank, oddities_of(finding));
}

// A bug that more dtypes show is more likely one of logic than of rounding.
auto urgency_of(const Finding* finding) {
  const bool is_weighed = finding->rank <= Rank::kWrong;
  const auto weight = std::tuple(plainness_of(*finding), -std::ssize(finding->dtypes), harm_of(*finding));
  return std::tuple(std::max(finding->rank, Rank::kWrong), is_weighed ? std::optional(weight) : std::nullopt,
                    std::string_view(finding->id));
}

}  // namespace

bool misplaces_writes(const Finding& finding) {
  return may_be_misplaced_write(finding) ||
         (finding.symptom == Symptom::kCheck && needs_strides(finding) && finding.conditions.contains("out"));
}

Harm harm_of(const Finding& finding) {
  const Symptom symptom = finding.symptom;
  if (symptom == Symptom::kStrayWrite || symptom == Symptom::kUnwritten || finding.facts.returns_filler ||
      (symptom == Symptom::kKilled && finding.signature.ending != "SIGFPE") || misplaces_writes(finding))
    return Harm::kStrayAccess;
  if (is_wrong_element(symptom) && symptom != Symptom::kValue) return Harm::kNotFinite;
  return finding.element ? harm_of_element(finding, *finding.element) : Harm::kOther;
}

CaseFacts facts_of(const TestCase& test, const Verdict& verdict) {
  const Case& drawn = test.drawn;
  const auto is_moderate = [](const Input& each) { return holds_moderate_values(*each.tensor); };
  return {.returns_filler = returns_filler(test, verdict),
          .has_moderate_values = std::ranges::all_of(drawn.inputs, is_moderate) &&
                                 std::ranges::all_of(drawn.steps, has_moderate_scalars),
          .has_inputs = !drawn.inputs.empty(),
          .has_empty_input =
              std::ranges::any_of(drawn.inputs, [](const Input& each) { return each.tensor->count() == 0; }),
          .has_unheld_number = has_unheld_number(drawn)};
}

bool is_plainer(const Finding& a, const Finding& b) { return plainness_of(a) < plainness_of(b); }

std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings) {
  std::vector<const Finding*> sorted;
  sorted.reserve(findings.size());
  for (const Finding& finding : findings) sorted.push_back(&finding);
  std::ranges::sort(sorted, {}, urgency_of);
  return sorted;
}

}  // namespace ulpfuzz
