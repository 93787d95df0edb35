// Scattered sums, which the derivative of every slice, window and gather is made of.
#include <unordered_map>

#include "oracles/reference/step_arithmetic.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {

// Each element is a sum in any order, of its own start and the terms that are sent to it.
Tile scattered(const Step& step) {
  const std::int64_t axis = step.node.attribute(0);
  const Tile& index = step.operands[1];
  const Tile& source = step.operands[2];
  Tile sums = new_tile(step.node.shape, false);
  paste(step.operands[0], sums);
  struct Terms {
    double sizes;
    double squares;
    std::int64_t count;
  };
  const std::span values(sums.values.get(), element_count(sums.shape));
  std::vector<Terms> terms;
  terms.reserve(values.size());
  for (const double start : values) terms.push_back({std::fabs(start), start * start, 1});
  Strides lanes = sums.strides;
  const std::int64_t stride = std::exchange(lanes[axis], 0);
  walk<3>(
      index.shape, {&lanes, &index.strides, &source.strides}, {0, index.offset, source.offset},
      [&](const auto& at) {
        const double which = index.values[at[1]];
        if (!(which >= 0 && which < static_cast<double>(sums.shape[axis]))) return;
        const std::int64_t to = at[0] + static_cast<std::int64_t>(which) * stride;
        const double term = source.values[at[2]];
        values[to] += term;
        terms[to] = {terms[to].sizes + std::fabs(term), terms[to].squares + term * term, terms[to].count + 1};
        if (source.is_exact()) return;
        sums.bounds[to] += source.bounds[at[2]];
        sums.variances[to] += source.variances[at[2]];
      });

  // An atomic add rounds in the output's own dtype.
  const Profile& profile = step.model.profile;
  const bool is_atomic = profile.adds_atomically && step.node.kind == Kind::kReal;
  const Format& output = format_of(step.node.precision);
  const StepArithmetic adder{profile, is_atomic ? output : precision_of(step.node, profile).accumulator};
  const StepArithmetic usual{profile, is_atomic ? output : step.baseline_arithmetic().accumulator};
  const double most = std::ranges::max(terms, {}, &Terms::sizes).sizes;
  if (step.operands[0].traits.is_whole && source.traits.is_whole && step.holds_integers(most) &&
      most * adder.accumulator.unit_roundoff <= 1) {
    set_whole(sums, step);
    return sums;
  }
  std::unordered_map<std::int64_t, std::pair<double, SumVariance>> constants;
  const Format* storage = step.storage();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (terms[i].count == 1) continue;
    const auto [known, is_new] = constants.try_emplace(terms[i].count);
    if (is_new)
      known->second = {step.model.of(adder.summation(terms[i].count)),
                       sum_variance(usual, terms[i].count, storage, step.model.baseline)};
    const auto& [of_sizes, variance] = known->second;
    const auto at = static_cast<std::int64_t>(i);
    sums.bounds[at] += of_sizes * terms[i].sizes;
    sums.variances[at] += variance.of_squares * terms[i].squares + variance.of_total * values[i] * values[i];
  }
  finish_sum(sums, step, {}, 1);
  return sums;
}

}  // namespace ulpfuzz::tiles
