#include "oracles/fast_convolution.h"

namespace ulpfuzz {
namespace {

// The coefficients in a row of the input transform of Winograd's F(4x4, 3x3) sum to 10, on each of two axes.
constexpr Extended kWinogradGrowth = 100;

// An FFT's largest bin is at most the sum of the magnitudes, and the bins of two inputs are multiplied.
bool transforms_may_leave_range(const TestCase& test, DType dtype, const Profile& profile) {
  Extended product_of_sums = 1;
  for (const Input& input : test.drawn.inputs) {
    if (!is_inexact(input.tensor->dtype)) continue;
    Extended sum = 0;
    for (std::int64_t i = 0; i < input.tensor->count(); ++i) {
      const Extended size = magnitude(input.tensor->at(i));
      if (!(size * kWinogradGrowth <= format_of(dtype).max)) return true;
      sum += size;
    }
    product_of_sums *= std::max<Extended>(sum, 1);
  }
  return product_of_sums > format_of(profile.accumulator_of(dtype)).max;
}

}  // namespace

FastConvolution::FastConvolution(const TestCase& test, const Output& output, ReferenceValues& reference,
                                 const Profile& profile) {
  if (!profile.has_fast_convolutions || !is_inexact(output.dtype) ||
      !test.formula.graph.is_convolved(output.reference))
    return;
  ResultExtent extent;
  const std::vector<Output>& outputs = test.formula.outputs;
  if (const Array<Extended>* whole = reference.of(output.reference, profile)) {
    walk(whole->shape, whole->strides, whole->offset,
         [&](std::int64_t at) { extent.take((*whole)[at].number()); });
  } else if (const auto own = std::ranges::find(outputs, output.reference, &Output::reference);
             own != outputs.end()) {
    // The extent of a sample is no larger than the whole result's, so the bound is no wider.
    for (const auto& [place, element] : reference.samples_of(own - outputs.begin(), profile))
      extent.take(element.number());
  }
  error_ = extent.fast_convolution_error(output.dtype, profile);
  may_spread_ = transforms_may_leave_range(test, output.dtype, profile);
}

bool FastConvolution::explains(const Verdict& verdict) const {
  if (verdict.symptom == Symptom::kValue) return error_ > 0 && verdict.error <= verdict.allowed.hard + error_;
  return may_spread_ && (verdict.symptom == Symptom::kNan ||
                         (verdict.symptom == Symptom::kInfinity && is_finite(verdict.expected)));
}

}  // namespace ulpfuzz
