#include "oracles/distribution.h"

#include <algorithm>

#include "oracles/relaxations.h"

namespace ulpfuzz {
namespace {

// Each quantile takes four points: a threshold on either side of it, and a point on either side of those.
constexpr std::int64_t kQuantiles = kCdfPoints / 4;

}  // namespace

bool judge_distribution(const Witness& witness, const Output& output, const Tensor& samples,
                        Judgement& judgement) {
  const std::int64_t count = samples.count();
  std::vector<double> sorted(count);
  for (std::int64_t i = 0; i < count; ++i) sorted[i] = static_cast<double>(samples.at(i).re);
  // The op's checks judge samples that are outside the support.
  if (count < kFewestSamples || !std::ranges::all_of(sorted, [](double each) { return std::isfinite(each); }))
    return false;
  std::ranges::sort(sorted);

  // A sample is known to within a few roundings, and so is the uniform number that it was made from.
  const Format& format = format_of(is_inexact(output.dtype) ? output.dtype : DType::kFloat32);
  const Extended typical = std::fabs(sorted[count / 4]) + std::fabs(sorted[count - count / 4]);
  std::vector<Tensor> points = {filled(DType::kFloat64, {kCdfPoints}, {})};
  for (std::int64_t i = 0; i < kCdfPoints; ++i) {
    const Extended quantile = sorted[i / 4 * (count - 1) / (kQuantiles - 1)];
    const Extended blur = 2 * ulp(format, std::max(std::fabs(quantile), typical));
    points.front().set(i, {quantile + blur * static_cast<Extended>(2 * (i % 4) - 3)});
  }
  const auto cdf = witness.reference.given({output.cdf}, points, witness.profile);
  if (!cdf) return false;
  const Extended allowed = std::sqrt(std::log(2 / kFalseAlarmRate) / (2 * static_cast<Extended>(count))) +
                           4 * format.unit_roundoff;
  for (std::int64_t i = 0; i < kCdfPoints; i += 2) {
    const Extended low = cdf->front().at({i}).re;
    const Extended high = cdf->front().at({i + 1}).re;
    const auto threshold = static_cast<double>((points.front().at(i).re + points.front().at(i + 1).re) / 2);
    const Extended share =
        static_cast<Extended>(std::ranges::upper_bound(sorted, threshold) - sorted.begin()) /
        static_cast<Extended>(count);
    const Extended nearest = share < low ? low : std::min(share, high);
    if (std::fabs(share - nearest) > allowed) {
      judgement.add(Relaxer(witness).completed({Outcome::kFail,
                                                OracleName::kReference,
                                                Symptom::kDistribution,
                                                Threshold{threshold},
                                                0,
                                                {},
                                                {share},
                                                {nearest},
                                                std::fabs(share - nearest),
                                                both(allowed)},
                                               false));
    }
  }
  return true;
}

}  // namespace ulpfuzz
