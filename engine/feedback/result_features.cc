#include "engine/feedback/result_features.h"

#include <bitset>
#include <cmath>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

// Sampling more elements would cost as much as judging a short call.
constexpr std::int64_t kSampledElements = 16;
constexpr int kRanges = 8;

// One of 2 * kRanges: a sign, and zero, subnormal, tiny, ordinary, huge, at the limit, infinite or NaN.
int output_class(Number value, DType dtype) {
  if (std::isnan(value.re) || std::isnan(value.im)) return kRanges - 1;
  const Extended size = std::max(std::fabs(value.re), std::fabs(value.im));
  const int sign = value.re < 0 ? kRanges : 0;
  if (size == 0) return 0;
  if (!is_inexact(dtype)) return sign + (size >= format_of(dtype).max ? 5 : 3);
  const Format& format = format_of(dtype);
  if (size > format.max / 4) return sign + (std::isinf(size) ? 6 : 5);
  if (size < format.min_normal) return sign + 1;
  return sign + (size * size < format.min_normal ? 2 : (size * size > format.max ? 4 : 3));
}

}  // namespace

std::string error_class(std::string_view message) {
  std::string text;
  for (const char letter : message) {
    const bool follows_number = text.ends_with('#');
    // A list of sizes is one number, whatever its length.
    if (follows_number && std::string_view("0123456789.,+-e ").find(letter) != std::string_view::npos)
      continue;
    text += (letter >= '0' && letter <= '9') || letter == '-' ? '#' : letter;
  }
  return text;
}

void add_error_classes(const Evaluation& evaluation, Features& features) {
  for (const Observation& observation : evaluation.observations) {
    if (const auto* raised = std::get_if<Raised>(&observation))
      features.push_back(named_feature(Domain::kErrorClass, error_class(raised->message)));
  }
}

void add_output_classes(const TestCase& test, const Evaluation& evaluation, Features& features) {
  const Tensor* input = test.drawn.inputs.empty() ? nullptr : test.drawn.inputs.front().tensor.get();
  std::bitset<4 * kRanges> classes;
  for (const Observation& observation : evaluation.observations) {
    const auto* returned = std::get_if<Returned>(&observation);
    if (returned == nullptr || returned->outputs.empty()) continue;
    const Tensor& output = returned->outputs.front();
    const bool is_aligned = input != nullptr && input->count() == output.count();
    for (std::int64_t i = 0; i < output.count(); i += output.count() / kSampledElements + 1) {
      const bool is_from_finite = !is_aligned || is_finite(input->at(i));
      classes.set(2 * output_class(output.at(i), output.dtype) + (is_from_finite ? 0 : 1));
    }
  }
  // Where the sides of a comparison differ, each class counts as new once more, so that its case is mutated.
  const std::size_t first = evaluation.accuracies.empty() ? 0 : classes.size();
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (classes[i])
      features.push_back(named_feature(Domain::kOutputClass, name_of(test.drawn.dtype()), first + i));
  }
}

// Regions run from -7 to 10.
constexpr int kRegions = 18;

int region_of(Number value) {
  if (!is_finite(value)) return std::isnan(value.re) ? 9 : 10;
  const Extended size = magnitude(value);
  int region = 1;
  for (const Extended edge : {0.0L, 1e-12L, 0.01L, 4.0L, 1000.0L, 1e12L}) region += size > edge ? 1 : 0;
  return value.re < 0 ? -region : region;
}

MaxError max_error_of(const TestCase& test, const Evaluation& evaluation) {
  const Judgement& worst =
      *std::max_element(evaluation.judgements.begin(), evaluation.judgements.end(),
                        [](const Judgement& a, const Judgement& b) { return a.worst_ratio < b.worst_ratio; });
  int region = 0;
  if (!test.drawn.inputs.empty() && test.drawn.inputs.front().tensor->count() > 0) {
    const Tensor& input = *test.drawn.inputs.front().tensor;
    region = region_of(input.at(wrapped_position(worst.worst_index, input.shape)));
  }
  // Each further dozen of dtypes takes its numbers past all the regions of the dozen before.
  const int dtype = static_cast<int>(test.drawn.dtype());
  const int dozen = static_cast<int>(standard_dtypes().size());
  return {static_cast<double>(worst.worst_ratio), worst.worst_index,
          (region + dtype / dozen * kRegions) * dozen + dtype % dozen};
}

}  // namespace ulpfuzz
