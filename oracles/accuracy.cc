#include "oracles/accuracy.h"

#include <algorithm>
#include <cmath>

namespace ulpfuzz {
namespace {

constexpr double kBlur = 0x1p-40;

double bits_lost(Wide error, Wide size, DType dtype) {
  if (error == 0) return 0;
  // No element has more to lose than the widest format holds.
  const Wide half_ulps = 2 * error / (is_inexact(dtype) ? ulp(format_of(dtype), size) : 1);
  return half_ulps <= 1 ? 0 : std::log2(static_cast<double>(half_ulps < 0x1p53L ? half_ulps : 0x1p53L));
}

}  // namespace

Accuracy accuracy_of(const Trial& trial, const Observation& observation, const Profile& profile,
                     Truth& truth) {
  const auto* returned = std::get_if<Returned>(&observation);
  const std::vector<Output>& outputs = trial.formula.outputs;
  Accuracy accuracy;
  Wide worst_share = -1;
  for (std::size_t i = 0; returned != nullptr && i < std::min(outputs.size(), returned->outputs.size());
       ++i) {
    const Tensor& observed = returned->outputs[i];
    if (observed.shape != outputs[i].shape || observed.dtype != outputs[i].dtype || observed.count() == 0)
      continue;
    const auto take = [&](std::int64_t flat, const Bounded<Wide>& element) {
      const ElementFit fit = fit_element(observed.at(flat), element, observed.dtype, profile);
      if (fit.fit == Fit::kUndecided) return;
      ++accuracy.elements;
      accuracy.lost_bits += bits_lost(fit.error, element.size(), observed.dtype);
      const Wide share = fit.error == 0 ? 0 : fit.error / fit.allowed.tight;
      if (share <= worst_share) return;
      worst_share = share;
      accuracy.worst = {fit.fit,
                        oracle_of(trial),
                        static_cast<Symptom>(fit.miss),
                        "",
                        static_cast<int>(i),
                        unflatten(flat, observed.shape),
                        observed.at(flat),
                        element.number(),
                        fit.error,
                        fit.allowed};
    };
    const Array<Wide>* whole = truth.of(outputs[i].truth, profile);
    if (whole == nullptr) {
      for (const auto& [flat, element] : truth.samples_of(i, profile)) take(flat, element);
    } else if (whole->is_uniform() && is_uniform(observed)) {
      take(0, (*whole)[whole->offset]);
    } else {
      std::int64_t flat = 0;
      walk(whole->shape, whole->strides, whole->offset, [&](std::int64_t at) { take(flat++, (*whole)[at]); });
    }
  }
  accuracy.lost_bits /= static_cast<double>(std::max<std::int64_t>(accuracy.elements, 1));
  return accuracy;
}

std::optional<Verdict> element_of(const Trial& trial, const Observation& observation, const Profile& profile,
                                  int output, const Index& index) {
  const auto* returned = std::get_if<Returned>(&observation);
  if (returned == nullptr || output >= std::ssize(returned->outputs)) return std::nullopt;
  const Tensor& observed = returned->outputs[output];
  const Output& wanted = trial.formula.outputs[output];
  if (observed.shape != wanted.shape || observed.dtype != wanted.dtype || observed.count() == 0)
    return std::nullopt;
  const auto truth = Truth(trial, Depth::kWide).at(wanted.truth, index, profile);
  if (!truth) return std::nullopt;
  const Number value = observed.at(wrapped_position(index, observed.shape));
  const ElementFit fit = fit_element(value, *truth, observed.dtype, profile);
  if (fit.fit == Fit::kUndecided) return std::nullopt;
  return Verdict{
      fit.fit,   oracle_of(trial), static_cast<Symptom>(fit.miss), "", output, index, value, truth->number(),
      fit.error, fit.allowed};
}

std::optional<Wide> condition_at(const Trial& trial, const Verdict& element, const Profile& profile) {
  const Wide size = magnitude(element.expected);
  const Output& output = trial.formula.outputs[element.symptom > Symptom::kUnwritten ? 0 : element.subject];
  const bool has_floats = std::ranges::any_of(
      trial.drawn.inputs, [](const Input& each) { return is_inexact(each.tensor->dtype); });
  if (element.symptom > Symptom::kUnwritten || !has_floats || !is_inexact(output.dtype) || size == 0 ||
      !std::isfinite(size))
    return std::nullopt;
  // Between two slight blurs, the bound grows only by what the formula makes of the difference.
  Truth truth(trial, Depth::kWide);
  Profile blurred = profile;
  blurred.input_blur = kBlur;
  const auto before = truth.at(output.truth, element.index, blurred);
  blurred.input_blur = 2 * kBlur;
  const auto after = truth.at(output.truth, element.index, blurred);
  if (!before || !after || !std::isfinite(after->error.tight)) return std::nullopt;
  return std::max<Wide>(after->error.tight - before->error.tight, 0) / (kBlur * size);
}

}  // namespace ulpfuzz
