#include "oracles/distribution.h"

#include <algorithm>

#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

// Two thresholds around each, and the distribution on both sides of each of those.
constexpr std::int64_t kQuantiles = kCdfPoints / 4;

}  // namespace

bool judge_distribution(const Output& output, const Tensor& samples, Truth& truth, const Profile& profile,
                        Judgement& judgement) {
  const std::int64_t count = samples.count();
  std::vector<double> sorted(count);
  for (std::int64_t i = 0; i < count; ++i) sorted[i] = static_cast<double>(samples.at(i).re);
  // What is outside the support is for the op's checks.
  if (count < kFewestSamples || !std::ranges::all_of(sorted, [](double each) { return std::isfinite(each); }))
    return false;
  std::ranges::sort(sorted);

  // A sample is known to within a few roundings, and so is the uniform number that it was made from.
  const Format& format = format_of(is_inexact(output.dtype) ? output.dtype : DType::kFloat32);
  const Wide typical = std::fabs(sorted[count / 4]) + std::fabs(sorted[count - count / 4]);
  std::vector<Tensor> points = {filled(DType::kFloat64, {kCdfPoints}, {})};
  for (std::int64_t i = 0; i < kCdfPoints; ++i) {
    const Wide quantile = sorted[i / 4 * (count - 1) / (kQuantiles - 1)];
    const Wide blur = 2 * ulp(format, std::max(std::fabs(quantile), typical));
    points.front().set(i, {quantile + blur * static_cast<Wide>(2 * (i % 4) - 3)});
  }
  const auto cdf = truth.given({output.cdf}, points, profile);
  if (!cdf) return false;
  const Wide allowed =
      std::sqrt(std::log(2 / kFalseAlarmOdds) / (2 * static_cast<Wide>(count))) + 4 * format.unit_roundoff;
  for (std::int64_t i = 0; i < kCdfPoints; i += 2) {
    const Wide low = cdf->front().at({i}).re;
    const Wide high = cdf->front().at({i + 1}).re;
    const auto threshold = static_cast<double>((points.front().at(i).re + points.front().at(i + 1).re) / 2);
    const Wide share = static_cast<Wide>(std::ranges::upper_bound(sorted, threshold) - sorted.begin()) /
                       static_cast<Wide>(count);
    const Wide nearest = share < low ? low : std::min(share, high);
    if (std::fabs(share - nearest) > allowed) {
      judgement.add({Fit::kFail,
                     OracleName::kReference,
                     Symptom::kDistribution,
                     python_number({threshold}, DType::kFloat64),
                     0,
                     {},
                     {share},
                     {nearest},
                     std::fabs(share - nearest),
                     both(allowed)});
    }
  }
  return true;
}

}  // namespace ulpfuzz
