#include "oracles/fast_convolution.h"

namespace ulpfuzz {
namespace {

// The coefficients in a row of the input transform of Winograd's F(4x4, 3x3) sum to 10, on each of two axes.
constexpr Wide kWinogradGrowth = 100;

// An FFT's largest bin is at most the sum of the magnitudes, and the bins of two inputs are multiplied.
bool transforms_may_leave_range(const Trial& trial, DType dtype, const Profile& profile) {
  Wide product_of_sums = 1;
  for (const Input& input : trial.drawn.inputs) {
    if (!is_inexact(input.tensor->dtype)) continue;
    Wide sum = 0;
    for (std::int64_t i = 0; i < input.tensor->count(); ++i) {
      const Wide size = magnitude(input.tensor->at(i));
      if (!(size * kWinogradGrowth <= format_of(dtype).max)) return true;
      sum += size;
    }
    product_of_sums *= std::max<Wide>(sum, 1);
  }
  return product_of_sums > format_of(profile.accumulator_of(dtype)).max;
}

}  // namespace

FastConvolution::FastConvolution(const Trial& trial, const Output& output, Truth& truth,
                                 const Profile& profile) {
  if (!profile.has_fast_convolutions || !is_inexact(output.dtype) ||
      !trial.formula.graph.is_convolved(output.truth))
    return;
  ResultExtent extent;
  const std::vector<Output>& outputs = trial.formula.outputs;
  if (const Array<Wide>* whole = truth.of(output.truth, profile)) {
    walk(whole->shape, whole->strides, whole->offset,
         [&](std::int64_t at) { extent.take((*whole)[at].number()); });
  } else if (const auto own = std::ranges::find(outputs, output.truth, &Output::truth);
             own != outputs.end()) {
    // The extent of a sample is no larger than the whole result's, so the bound is no wider.
    for (const auto& [place, element] : truth.samples_of(own - outputs.begin(), profile))
      extent.take(element.number());
  }
  error_ = extent.fast_convolution_error(output.dtype, profile);
  may_spread_ = transforms_may_leave_range(trial, output.dtype, profile);
}

bool FastConvolution::explains(const Verdict& verdict) const {
  if (verdict.symptom == Symptom::kValue) return error_ > 0 && verdict.error <= verdict.allowed.hard + error_;
  return may_spread_ && (verdict.symptom == Symptom::kNan ||
                         (verdict.symptom == Symptom::kInfinity && is_finite(verdict.expected)));
}

}  // namespace ulpfuzz
