#include "oracles/kernel_freedom.h"

#include "engine/generate/generator.h"

namespace ulpfuzz {

bool is_users_kernel(const Trial& trial) {
  const Binding& binding = trial.binding();
  return binding.op->is_partial || (binding.spelling != nullptr && binding.spelling->is_adapted);
}

bool fits_long_sum(const Trial& trial, const Output& output, const Verdict& verdict, const Profile& profile,
                   Truth& truth) {
  if (static_cast<Wide>(trial.drawn.elements()) <= profile.sum_cap) return false;
  Profile uncapped = profile;
  uncapped.sum_cap = kMostElements;
  const auto element = truth.at(output.truth, verdict.index, uncapped);
  return element && fit_element(verdict.observed, *element, output.dtype, uncapped).fit != Fit::kFail;
}

bool may_leave_range_in_other_order(const Trial& trial, const Output& output, const Profile& profile) {
  if (!is_inexact(output.dtype)) return false;
  Wide largest =
      trial.formula.graph.is_pointwise(output.truth) ? 1 : static_cast<Wide>(trial.drawn.elements());
  Wide smallest = 1;
  int factors = 0;
  for (const Input& input : trial.drawn.inputs) {
    const Tensor& tensor = *input.tensor;
    if (!is_inexact(tensor.dtype) || tensor.count() == 0) continue;
    Wide high = 1;
    Wide low = 1;
    for (std::int64_t i = is_uniform(tensor) ? 1 : tensor.count(); i-- > 0;) {
      const Wide size = magnitude(tensor.at(i));
      if (size == 0 || !std::isfinite(size)) continue;
      high = std::max(high, size);
      low = std::min(low, size);
    }
    largest *= high;
    smallest *= low;
    ++factors;
  }
  const Format& format = format_of(profile.accumulator_of(output.dtype));
  return largest > format.max || (factors > 1 && smallest < format.min_normal);
}

}  // namespace ulpfuzz
