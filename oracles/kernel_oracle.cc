#include "oracles/kernel_oracle.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/program/text.h"
#include "oracles/compiled_norms.h"
#include "oracles/compiled_values.h"

namespace ulpfuzz {
namespace {

// The norms of fewer elements differ by chance.
constexpr std::int64_t kFewestForNorms = 32;
// The replays may miss one tie for this many that they show.
constexpr std::int64_t kTiesForMiss = 32;

CompiledVerdict about_element(Agreement agreement, const Tensor& observed, const Leaf& wanted,
                              std::int64_t at) {
  const auto& eager = std::get<Tensor>(wanted.value);
  const Number got = observed.at(at);
  const Number expected = wanted.shadow ? wanted.shadow->values.at(at) : eager.at(at);
  const Extended error = magnitude({got.re - expected.re, got.im - expected.im});
  const Index index = unflatten(at, observed.shape);
  return {.agreement = agreement,
          .text = fmt::format("gives {} where the reference gives {}, in {}{}",
                              number_text(got, observed.dtype), number_text(eager.at(at), observed.dtype),
                              wanted.place, index.empty() ? "" : " at " + tuple_text(index)),
          .rung = wanted.shadow ? Rung::kShadow : Rung::kPeer,
          .element = CompiledElement{index, observed.dtype, got, eager.at(at), expected, error, error / 2}};
}

CompiledVerdict undecided_about(const Leaf& wanted, std::string_view reason) {
  return {.agreement = Agreement::kUndecided,
          .text = fmt::format("it differs from the reference in {}, {}", wanted.place, reason)};
}

// A kernel need not read a masked term, and may find the limit where a reference takes inf - inf. So it fails
// only if nothing at all is left of what was planted, or if it makes an infinity of a NaN.
CompiledVerdict judge_planted(const Tensor& observed, const Leaf& wanted, Planted planted) {
  const auto& eager = std::get<Tensor>(wanted.value);
  std::optional<std::int64_t> first;
  bool is_any_left = false;
  for (std::int64_t i = 0; i < observed.count(); ++i) {
    const Number got = observed.at(i);
    const Number own = eager.at(i);
    is_any_left = is_any_left || !is_finite(got);
    if (is_finite(own) || has_nan(own) != (planted == Planted::kNan)) continue;
    if (!first) first = i;
    if (!has_nan(own) || is_finite(got) || has_nan(got)) continue;
    CompiledVerdict verdict = about_element(Agreement::kFails, observed, wanted, i);
    verdict.symptom = Symptom::kInfinity;
    return verdict;
  }
  if (!first || is_any_left) return {};
  CompiledVerdict verdict = about_element(Agreement::kFails, observed, wanted, *first);
  verdict.symptom = Symptom::kFinite;
  verdict.text = fmt::format("swallows every {}, and so {}", planted == Planted::kNan ? "NaN" : "infinity",
                             verdict.text);
  return verdict;
}

// An integer or a quantized number is exact, unless a replay shows that it lies on a tie.
CompiledVerdict judge_codes(const Tensor& observed, const Leaf& wanted, const Shadow& shadow) {
  const auto& eager = std::get<Tensor>(wanted.value);
  std::int64_t ties = 0;
  std::int64_t open = 0;
  std::int64_t misses = 0;
  std::int64_t own_flips = 0;
  std::int64_t eager_flips = 0;
  // The count of flips away from zero, less the count of those towards it.
  std::int64_t lean = 0;
  Extended longest_flip = 0;
  std::pair<Extended, std::int64_t> worst_miss{0, 0};
  std::int64_t last_flip = 0;
  for (std::int64_t i = 0; i < observed.count(); ++i) {
    const Extended got = observed.at(i).re;
    const Extended truth = shadow.values.at(i).re;
    const Extended spread = shadow.spread.at(i).re;
    const Extended own = eager.at(i).re;
    const Extended size = std::max(std::fabs(truth), std::fabs(got));
    const Extended error = std::isfinite(got) ? std::fabs(got - truth) : kInfinity;
    const Extended steps = error / (is_inexact(observed.dtype) ? ulp(format_of(observed.dtype), size) : 1);
    ties += spread > 0 ? 1 : 0;
    eager_flips += std::isfinite(truth) && own != truth ? 1 : 0;
    if (is_inexact(observed.dtype)) longest_flip = 1;
    if (!is_inexact(observed.dtype) && std::isfinite(spread)) longest_flip = std::max(longest_flip, spread);
    if (got == truth || identical({got}, {own})) continue;
    if (!std::isfinite(truth) || !std::isfinite(own) || !std::isfinite(spread)) {
      ++open;
      continue;
    }
    ++own_flips;
    last_flip = i;
    lean += std::fabs(got) > std::fabs(truth) ? 1 : -1;
    // The widest replays count for a quarter of what they moved.
    if (spread > 0 && error > 4 * spread) ++open;
    if (spread > 0) continue;
    ++misses;
    worst_miss = std::max(worst_miss, {std::isnan(steps) ? kInfinity : steps, i});
  }
  if (misses * kTiesForMiss >= ties + kTiesForMiss || worst_miss.first > std::max(longest_flip, 0.5L)) {
    CompiledVerdict verdict = about_element(Agreement::kFails, observed, wanted, worst_miss.second);
    verdict.text +=
        fmt::format(", as in {} of its {} elements that lie on no tie", misses, observed.count() - ties);
    return verdict;
  }
  // In half precision, most elements may lie within a rounding of a tie. A sound kernel then flips about as
  // many as the reference does, and as often up as down.
  const bool flips_often = own_flips > 2 * eager_flips + observed.count() / 8;
  if (observed.count() >= 8 * kFewestForNorms && 4 * std::abs(lean) > observed.count()) {
    CompiledVerdict verdict = about_element(Agreement::kFails, observed, wanted, last_flip);
    verdict.text +=
        fmt::format(", and errs the same way in {} of its {} elements", std::abs(lean), observed.count());
    return verdict;
  }
  if (flips_often || 10 * open > observed.count())
    return undecided_about(wanted, "where one rounding can change the answer");
  return {.agreement = Agreement::kWithinRounding, .rung = Rung::kShadow};
}

class NormSum {
 public:
  void take(Extended size) {
    squares_ += size * size;
    largest_ = std::max(largest_, size);
  }
  [[nodiscard]] Norms over(std::int64_t count) const {
    return {static_cast<double>(std::sqrt(squares_ / std::max<std::int64_t>(count, 1))),
            static_cast<double>(largest_)};
  }

 private:
  Extended squares_ = 0;
  Extended largest_ = 0;
};

// An element that cancels may lose its digits to a sound rounding that the reference does not have, such as
// that of attention's weights to half precision. Its error is still small beside the whole tensor.
bool is_slight(const ErrorNorms& errors, DType dtype) {
  const auto roundings = static_cast<double>(4 * format_of(dtype).unit_roundoff);
  const double most = is_narrow(dtype) ? roundings * errors.value.largest : 2 * roundings * errors.value.mean;
  return errors.spread.largest > 0 && errors.compiled.largest <= most;
}

// Each element has its own allowance, which is wide enough for the worst of a million. The norms then find an
// error that is smaller and everywhere.
CompiledVerdict judge_floats(Tensor observed, Leaf wanted, const Shadow& shadow) {
  const auto& eager = std::get<Tensor>(wanted.value);
  const auto apart = [](Number a, Number b) { return magnitude({a.re - b.re, a.im - b.im}); };
  std::array<NormSum, 4> sums;
  std::int64_t measured = 0;
  std::int64_t open = 0;
  std::pair<Extended, std::int64_t> worst{0, 0};
  bool is_all_measured = true;
  // A true value past the accumulator's range may spoil its neighbours, as it does in a running product.
  bool may_overflow = false;
  for (std::int64_t i = 0; i < observed.count() && !may_overflow; ++i) {
    const Extended size = magnitude(shadow.values.at(i));
    may_overflow = std::isfinite(size) && size > format_of(format_of(observed.dtype).accumulator).max;
  }
  for (std::int64_t i = 0; i < observed.count(); ++i) {
    const Number got = observed.at(i);
    const Number truth = shadow.values.at(i);
    const Number own = eager.at(i);
    // A kernel may guard against 0 / 0 where its reference does not.
    if ((has_nan(own) && has_nan(truth)) || (may_overflow && !is_finite(got))) {
      open += identical(got, own) ? 0 : 1;
      observed.set(i, own);
      continue;
    }
    // The sign of zero is not judged.
    if (magnitude(got) == 0 && magnitude(own) == 0) observed.set(i, own);
    const std::array sizes = {apart(got, truth), apart(own, truth), shadow.spread.at(i).re, magnitude(truth)};
    if (!std::isfinite(sizes[0] + sizes[1] + sizes[2])) {
      is_all_measured = is_all_measured && identical(got, own);
      continue;
    }
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k].take(sizes[k]);
    ++measured;
    worst = std::max(worst, {sizes[0], i});
  }
  const ErrorNorms errors{sums[0].over(measured), sums[1].over(measured), sums[2].over(measured),
                          sums[3].over(measured)};
  if (10 * measured >= 9 * observed.count()) wanted.errors = errors;
  CompiledVerdict verdict = judge_values(observed, wanted, "the reference");
  const Agreement by_norms =
      measured < kFewestForNorms ? Agreement::kIdentical : judge_norms(errors, observed.dtype);
  const bool is_vague = verdict.fails() && !verdict.element;
  if (is_vague || (by_norms > verdict.agreement && by_norms != Agreement::kUndecided)) {
    verdict = about_element(is_vague ? Agreement::kFails : by_norms, observed, wanted, worst.second);
    verdict.text +=
        fmt::format(", whose error is {:.2g} of its norm against the reference's {:.2g}",
                    errors.compiled.mean / errors.value.mean, errors.eager.mean / errors.value.mean);
  }
  if (verdict.fails() && is_all_measured && by_norms != Agreement::kFails &&
      is_slight(errors, observed.dtype))
    verdict.agreement = Agreement::kSuspect;
  if (!verdict.fails() && 10 * open > observed.count())
    return undecided_about(wanted, "where the reference gives NaN or overflows");
  return verdict;
}

// With no replay, only a gross difference or one of a few roundings decides anything.
CompiledVerdict judge_by_peer(const Tensor& observed, const Leaf& wanted) {
  constexpr Extended kRoundings = 8;
  const auto& eager = std::get<Tensor>(wanted.value);
  const Extended unit = is_quantized(observed.dtype) ? 0 : format_of(observed.dtype).unit_roundoff;
  std::int64_t far = 0;
  for (std::int64_t i = 0; i < observed.count(); ++i) {
    const Number got = observed.at(i);
    const Number own = eager.at(i);
    const bool is_near = magnitude({got.re - own.re, got.im - own.im}) <= kRoundings * unit * magnitude(own);
    far += is_near || identical(got, own) ? 0 : 1;
  }
  if (far == 0) return {Agreement::kWithinRounding};
  CompiledVerdict verdict = judge_values(observed, wanted, "the reference");
  // A few differences may be ties.
  if (verdict.fails() && 10 * far > observed.count()) return verdict;
  return undecided_about(wanted, "and the reference cannot be replayed in float64");
}

CompiledVerdict judge_tensor(const Tensor& observed, const Leaf& wanted, Planted planted) {
  if (observed == std::get<Tensor>(wanted.value)) return {};
  if (planted != Planted::kNothing) return judge_planted(observed, wanted, planted);
  if (!wanted.shadow) return judge_by_peer(observed, wanted);
  if (!is_inexact(observed.dtype) || is_quantized(observed.dtype))
    return judge_codes(observed, wanted, *wanted.shadow);
  return judge_floats(observed, wanted, *wanted.shadow);
}

CompiledVerdict judge_place(Leaf got, Leaf wanted, const Comparison& whole, Planted planted) {
  const auto* observed = std::get_if<Tensor>(&got.value);
  const auto* eager = std::get_if<Tensor>(&wanted.value);
  if (observed == nullptr || eager == nullptr || got.kind != wanted.kind || observed->dtype != eager->dtype ||
      observed->shape != eager->shape)
    return judge(Comparison{.eager = std::vector{std::move(wanted)},
                            .compiled = std::vector{std::move(got)},
                            .reference = "the reference"});
  CompiledVerdict verdict = judge_tensor(*observed, wanted, planted);
  const std::string& doubt = wanted.doubt.empty() ? whole.doubt : wanted.doubt;
  if (verdict.agreement > Agreement::kSuspect && !doubt.empty())
    verdict = {.agreement = Agreement::kUndecided, .text = "the reference has " + doubt};
  verdict.place = wanted.place;
  verdict.is_of_gradient = wanted.is_gradient();
  return verdict;
}

}  // namespace

std::vector<CompiledVerdict> judge_kernel(Comparison comparison, Planted planted) {
  auto& own = std::get<std::vector<Leaf>>(comparison.compiled);
  std::vector<CompiledVerdict> verdicts;
  for (Leaf& wanted : std::get<std::vector<Leaf>>(comparison.eager)) {
    Leaf got{wanted.place, "nothing"};
    if (const auto found = std::ranges::find(own, wanted.place, &Leaf::place); found != own.end()) {
      got = std::move(*found);
      own.erase(found);
    }
    verdicts.push_back(judge_place(std::move(got), std::move(wanted), comparison, planted));
  }
  for (const Leaf& extra : own)
    verdicts.push_back(judge_place(extra, {extra.place, "nothing"}, comparison, planted));
  return verdicts;
}

}  // namespace ulpfuzz
