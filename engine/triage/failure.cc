#include "engine/triage/failure.h"

#include <xxhash.h>

#include <algorithm>

#include "engine/triage/extreme_steps.h"

namespace ulpfuzz {
namespace {

// Two implementations of one algorithm round differently, and can err this many times apart.
constexpr Extended kNearly = 4;

Extremity extremity_of(Number value, DType dtype, const Profile& profile) {
  if (!is_finite(value)) return Extremity::kNotFinite;
  if (!is_inexact(dtype)) return Extremity::kOrdinary;
  const Format& format = format_of(profile.accumulator_of(dtype));
  return is_ordinary(format, value.re) && is_ordinary(format, value.im) ? Extremity::kOrdinary
                                                                        : Extremity::kExtreme;
}

}  // namespace

TargetSet failing_targets(const Evaluation& evaluation, const Verdict& verdict) {
  TargetSet set = 0;
  for (std::size_t i = 0; i < evaluation.judgements.size(); ++i)
    set |= evaluation.judgements[i].like(verdict) != nullptr ? TargetSet{1} << i : 0;
  return set;
}

TargetSet passing_targets(const Evaluation& evaluation, const Verdict& verdict) {
  TargetSet set = 0;
  for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
    const Judgement& judgement = evaluation.judgements[i];
    const auto is_nearly_as_bad = [&](const Verdict& other) {
      return other.is_like(verdict) || other.outcome == Outcome::kFail ||
             (other.symptom == verdict.symptom && kNearly * other.error >= verdict.error);
    };
    const bool passes = std::holds_alternative<Returned>(evaluation.observations[i]) &&
                        std::ranges::none_of(judgement.verdicts, is_nearly_as_bad);
    set |= passes ? TargetSet{1} << i : 0;
  }
  return set;
}

std::size_t mildest_target(const Evaluation& evaluation, const Verdict& wanted) {
  const auto severity = [&](const Judgement& judgement) {
    const Verdict* verdict = judgement.like(wanted);
    return std::pair(verdict == nullptr, verdict == nullptr ? 0 : verdict->ratio());
  };
  return std::ranges::min_element(evaluation.judgements, {}, severity) - evaluation.judgements.begin();
}

Extremities extremities_of(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  const bool has_output = is_about_element(verdict.symptom) && verdict.symptom != Symptom::kCheck;
  const DType dtype = has_output ? test.formula.outputs[verdict.subject].dtype : test.drawn.dtype();
  Extremity most = Extremity::kOrdinary;
  for (const Input& input : test.drawn.inputs) {
    const Tensor& tensor = *input.tensor;
    const std::int64_t count =
        is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count();
    // A float input is compared with the range that the output is computed in, whatever its own dtype is.
    const DType judged_as = is_inexact(tensor.dtype) && is_inexact(dtype) ? dtype : tensor.dtype;
    for (std::int64_t i = 0; i < count; ++i)
      most = std::max(most, extremity_of(tensor.at(i), judged_as, profile));
  }
  for (const Application& step : test.drawn.steps) {
    for (const Value& argument : step.arguments) {
      if (argument.is<double>())
        most = std::max(
            most, extremity_of({argument.number()}, is_inexact(dtype) ? dtype : test.drawn.dtype(), profile));
    }
  }
  if (most == Extremity::kOrdinary &&
      (overflows_in_few_terms(test, verdict, profile) || loses_scalar(test, verdict, profile) ||
       is_derivative_at_pole(test, verdict, profile)))
    most = Extremity::kExtreme;
  if (verdict.symptom == Symptom::kZeroSign) return {most, Extremity::kExtreme};
  // A reference value far below its bound is really zero, plus the reference's own rounding error.
  const bool has_size = has_output && !(magnitude(verdict.expected) < 0x1p-40L * verdict.allowed.hard);
  return {most,
          has_size ? extremity_of({magnitude(verdict.expected)}, dtype, profile) : Extremity::kOrdinary};
}

Extended capped_ulps(const TestCase& test, const Verdict& verdict) {
  if (!is_about_element(verdict.symptom) || !std::isfinite(verdict.error)) return kInfinity;
  const DType dtype =
      verdict.symptom == Symptom::kCheck ? test.drawn.dtype() : test.formula.outputs[verdict.subject].dtype;
  if (!is_inexact(dtype)) return verdict.error;
  const Extended size =
      std::max({magnitude(verdict.observed), magnitude(verdict.expected), verdict.allowed.hard});
  return std::isfinite(size) ? verdict.error / ulp(format_of(dtype), size) : kInfinity;
}

std::optional<Failure> worst_failure(const TestCase& test, const Evaluation& evaluation) {
  const Verdict* worst = nullptr;
  for (const Judgement& judgement : evaluation.judgements) {
    for (const Verdict& verdict : judgement.verdicts) {
      if (worst == nullptr || verdict.outcome > worst->outcome ||
          (verdict.outcome == worst->outcome && verdict.oracle < worst->oracle))
        worst = &verdict;
    }
  }
  return worst == nullptr ? std::nullopt : std::optional(Failure{test, evaluation, *worst});
}

std::vector<Failure> failures_in(const TestCase& test, const Evaluation& evaluation) {
  std::vector<Failure> failures;
  Evaluation rest = evaluation;
  for (std::optional<Failure> worst = worst_failure(test, rest);
       worst && (failures.empty() || worst->verdict.outcome == Outcome::kFail);
       worst = worst_failure(test, rest)) {
    failures.push_back({test, evaluation, worst->verdict});
    for (Judgement& judgement : rest.judgements) {
      if (judgement.like(worst->verdict) != nullptr) judgement.verdicts.clear();
    }
  }
  return failures;
}

}  // namespace ulpfuzz
