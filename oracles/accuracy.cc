#include "oracles/accuracy.h"

#include <algorithm>
#include <cmath>

#include "oracles/tiles/scan.h"

namespace ulpfuzz {
namespace {

constexpr double kBlur = 0x1p-40;

double bits_lost(Extended error, Extended size, DType dtype) {
  if (error == 0) return 0;
  // No element has more to lose than the widest format holds.
  const Extended half_ulps = 2 * error / (is_inexact(dtype) ? ulp(format_of(dtype), size) : 1);
  return half_ulps <= 1 ? 0 : std::log2(static_cast<double>(half_ulps < 0x1p53L ? half_ulps : 0x1p53L));
}

void take_samples(Accuracy& accuracy, const tiles::Scan& scan, DType dtype) {
  accuracy.is_exact = accuracy.is_exact && scan.is_exact;
  for (const auto& [value, error] : scan.samples) {
    ++accuracy.elements;
    if (std::isfinite(error)) accuracy.lost_bits += bits_lost(error, std::fabs(value), dtype);
  }
}

// A scan knows only the tight bound.
Verdict closest_of(const TestCase& test, const tiles::Scan& scan, int output, const Tensor& observed) {
  const Number value = observed.at(scan.closest.place);
  const Extended error = scan.closest.ratio == 0 ? 0 : std::fabs(value.re - scan.closest_truth);
  return {.outcome = Outcome::kPass,
          .oracle = oracle_of(test),
          .subject = output,
          .index = unflatten(scan.closest.place, observed.shape),
          .observed = value,
          .expected = {scan.closest_truth},
          .error = error,
          .allowed = both(error == 0 ? 0 : error / scan.closest.ratio)};
}

}  // namespace

Accuracy accuracy_of(const TestCase& test, const Observation& observation, const Profile& profile,
                     ReferenceValues& reference) {
  const auto* returned = std::get_if<Returned>(&observation);
  const std::vector<Output>& outputs = test.formula.outputs;
  Accuracy accuracy;
  Extended worst_share = -1;
  for (std::size_t i = 0; returned != nullptr && i < std::min(outputs.size(), returned->outputs.size());
       ++i) {
    const Tensor& observed = returned->outputs[i];
    if (observed.shape != outputs[i].shape || observed.dtype != outputs[i].dtype || observed.count() == 0)
      continue;
    const auto take = [&](std::int64_t flat, const Bounded<Extended>& element) {
      const ElementOutcome outcome = judge_element(observed.at(flat), element, observed.dtype, profile);
      if (outcome.outcome == Outcome::kUndecided) {
        accuracy.is_exact = accuracy.is_exact && identical(observed.at(flat), element.number());
        return;
      }
      accuracy.is_exact = accuracy.is_exact && outcome.error == 0;
      ++accuracy.elements;
      accuracy.lost_bits += bits_lost(outcome.error, element.size(), observed.dtype);
      const Extended share = outcome.error == 0 ? 0 : outcome.error / outcome.allowed.tight;
      if (share <= worst_share) return;
      worst_share = share;
      accuracy.worst = {outcome.outcome,
                        oracle_of(test),
                        symptom_of(outcome.miss),
                        {},
                        static_cast<int>(i),
                        unflatten(flat, observed.shape),
                        observed.at(flat),
                        element.number(),
                        outcome.error,
                        outcome.allowed};
    };
    const tiles::Scan* scan = reference.screening_of(observed);
    // Doubles cannot tell how many bits a float64 result loses.
    const bool is_scanned = scan != nullptr && (format_of(observed.dtype).digits <= 24 ||
                                                reference.of(outputs[i].reference, profile) == nullptr);
    const Array<Extended>* whole = is_scanned ? nullptr : reference.of(outputs[i].reference, profile);
    if (is_scanned) {
      take_samples(accuracy, *scan, observed.dtype);
      if (scan->closest.ratio <= worst_share) continue;
      worst_share = scan->closest.ratio;
      accuracy.worst = closest_of(test, *scan, static_cast<int>(i), observed);
    } else if (whole == nullptr) {
      for (const auto& [flat, element] : reference.samples_of(i, profile)) take(flat, element);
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

std::optional<Verdict> element_of(const TestCase& test, const Observation& observation,
                                  const Profile& profile, int output, const Index& index) {
  const auto* returned = std::get_if<Returned>(&observation);
  if (returned == nullptr || output >= std::ssize(returned->outputs)) return std::nullopt;
  const Tensor& observed = returned->outputs[output];
  const Output& wanted = test.formula.outputs[output];
  if (observed.shape != wanted.shape || observed.dtype != wanted.dtype || observed.count() == 0)
    return std::nullopt;
  const auto reference = ReferenceValues(test, Precision::kExtended).at(wanted.reference, index, profile);
  if (!reference) return std::nullopt;
  const Number value = observed.at(wrapped_position(index, observed.shape));
  const ElementOutcome outcome = judge_element(value, *reference, observed.dtype, profile);
  if (outcome.outcome == Outcome::kUndecided) return std::nullopt;
  return Verdict{outcome.outcome,     oracle_of(test), symptom_of(outcome.miss), {}, output, index, value,
                 reference->number(), outcome.error,   outcome.allowed};
}

std::optional<Extended> condition_at(const TestCase& test, const Verdict& element, const Profile& profile) {
  const Extended size = magnitude(element.expected);
  if (!is_wrong_element(element.symptom) && element.symptom != Symptom::kSmallerPart &&
      element.symptom != Symptom::kUnwritten)
    return std::nullopt;
  const Output& output = test.formula.outputs[element.subject];
  const bool has_floats = std::ranges::any_of(
      test.drawn.inputs, [](const Input& each) { return is_inexact(each.tensor->dtype); });
  if (!has_floats || !is_inexact(output.dtype) || size == 0 || !std::isfinite(size)) return std::nullopt;
  // Doubling a slight error in the inputs widens the bound only by the formula's response to that error.
  ReferenceValues reference(test, Precision::kExtended, true);
  if (!reference.is_cheap(output.reference, element.index)) return std::nullopt;
  Profile blurred = profile;
  blurred.input_blur = kBlur;
  const auto before = reference.at(output.reference, element.index, blurred);
  blurred.input_blur = 2 * kBlur;
  const auto after = reference.at(output.reference, element.index, blurred);
  if (!before || !after || !std::isfinite(after->error.tight)) return std::nullopt;
  return std::max<Extended>(after->error.tight - before->error.tight, 0) / (kBlur * size);
}

}  // namespace ulpfuzz
