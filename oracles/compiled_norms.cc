#include "oracles/compiled_norms.h"

#include <fmt/format.h>

#include "core/program/text.h"

namespace ulpfuzz {
namespace {

// Two sound implementations differ in their errors by under these factors, the first as a root mean square
// and the second at the worst element. Errors in a deep graph are correlated, so neither is near 1.
constexpr double kTimesEagerMean = 4;
constexpr double kTimesEagerLargest = 8;
// An error under this share of the values is only suspect, up to this many allowances. The drift of one long
// sum, such as a softmax's over a vocabulary, can make up all the error of a model's gradients.
constexpr double kSlightError = 0x1p-11;
constexpr double kSuspectExcess = 16;
// Where rounding has taken every digit, many causes add up, and sound errors differ by under this factor.
constexpr double kTimesBluntEager = 1.5;
constexpr double kBluntShare = 1.0 / 8;
// Rounding adds to a tensor's norm, so one that has lost half of it is wrong however large the errors are.
constexpr double kLeastSizeRatio = 0.5;

struct Allowance {
  double mean = 0;
  double largest = 0;
};

Allowance allowance_for(const ErrorNorms& errors, DType dtype) {
  const auto rounding = static_cast<double>(2 * format_of(dtype).unit_roundoff);
  // A spread is that of four roundings at each step, which no sound result comes near but by a flipped
  // branch.
  return {std::max({kTimesEagerMean * errors.eager.mean, errors.spread.mean, rounding * errors.value.mean}),
          std::max({kTimesEagerLargest * errors.eager.largest, 2 * errors.spread.largest,
                    rounding * errors.value.largest})};
}

}  // namespace

bool is_blunt(const ErrorNorms& errors) {
  return errors.eager.mean > kBluntShare * errors.value.mean &&
         errors.value.mean > kBluntShare * errors.eager.mean;
}

Agreement judge_norms(const ErrorNorms& errors, DType dtype) {
  const Allowance allowed = allowance_for(errors, dtype);
  const Norms& own = errors.compiled;
  if (own.mean > allowed.mean || own.largest > allowed.largest) {
    const bool is_slight =
        own.largest <= kSlightError * errors.value.largest && own.mean <= kSuspectExcess * allowed.mean;
    return is_slight ? Agreement::kSuspect : Agreement::kFails;
  }
  if (errors.size_ratio < kLeastSizeRatio) return Agreement::kFails;
  if (!std::isfinite(own.mean)) return Agreement::kUndecided;
  // The spread alone vouches only for an error that leaves some digits. The uncompiled call vouches for any.
  const bool is_worse_than_zeros = is_blunt(errors) && own.mean > errors.value.mean;
  const double times_eager = is_worse_than_zeros ? kTimesBluntEager : kTimesEagerMean;
  // One ill-conditioned element, such as that of a transformer's outlier feature, can make up a whole norm.
  // The ratio of two normal errors is over 4 one time in six.
  const bool is_like_eager =
      std::isfinite(errors.eager.mean) &&
      (own.mean <= times_eager * errors.eager.mean || errors.steady_ratio <= times_eager);
  const bool has_no_digits = errors.value.mean <= kSlightError * errors.spread.mean;
  return is_like_eager || has_no_digits || own.mean <= errors.value.mean / 4 ? Agreement::kWithinRounding
                                                                             : Agreement::kUndecided;
}

CompiledVerdict judge_sample(const Tensor& observed, const Leaf& eager, std::string_view reference) {
  const ErrorNorms& errors = eager.errors.value();
  const Number got = observed.at(0);
  CompiledVerdict verdict{.agreement = judge_norms(errors, observed.dtype), .rung = Rung::kShadow};
  verdict.element = {eager.sample.value(),
                     observed.dtype,
                     got,
                     std::get<Tensor>(eager.value).at(0),
                     eager.shadow.value().values.at(0),
                     errors.compiled.largest,
                     allowance_for(errors, observed.dtype).largest};
  if (!is_finite(got)) verdict.symptom = has_nan(got) ? Symptom::kNan : Symptom::kInfinity;
  verdict.text = fmt::format(
      "gives {} where {} gives {}, in {}{}, whose error is {:.2g} of its norm against {:.2g} there",
      number_text(got, observed.dtype), reference, number_text(verdict.element->eager, observed.dtype),
      eager.place, eager.sample->empty() ? "" : " at " + tuple_text(*eager.sample),
      errors.compiled.mean / errors.value.mean, errors.eager.mean / errors.value.mean);
  if (verdict.agreement == Agreement::kUndecided)
    verdict.text = fmt::format("it differs from {} in {}, where rounding can change the whole answer",
                               reference, eager.place);
  return verdict;
}

}  // namespace ulpfuzz
