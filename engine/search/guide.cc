#include "engine/search/guide.h"

#include <cmath>
#include <utility>

namespace ulpfuzz {
namespace {

using Source = Origin::Source;

constexpr double kShortCallCost = 200;
// Drawing a mutant that cannot be used.
constexpr Cost kForgoneCost = 50;
// New code is the unit of gain. A class of output comes ten times as easily.
constexpr double kOutputClassGain = 0.1;
// The gain of raising an error by its whole bound.
constexpr double kClimbGain = 2;
// The last rounding alone errs by a quarter of its bound, so a smaller error says nothing of the kernel.
constexpr double kRoundingRatio = 0.26;
// Each new record of mere rounding noise is closer to the last. A slope keeps giving more than this.
constexpr double kRealRise = 1.03;
// Half of what new code is worth.
constexpr double kDifferenceGain = 0.5;
// A mutant that fails as others did, or is undecided, wears its parent as much as this many that bring
// nothing.
constexpr double kFailureWear = 16;
// An op is saturated once one gain costs this much.
constexpr double kSaturatingCost = 100 * kShortCallCost;
constexpr double kMostSaturation = 2;
// A known failure may hide another, so some of its like always run.
constexpr double kMostSkipped = 0.9;
// About 40,000 cases. Of PyTorch's, under half of those are not yet worn.
constexpr std::int64_t kMostNoveltyBytes = std::int64_t{48} << 20U;

// Hopeful at first: one gain in the first `calls`.
Yield gain_yield(double memory, double calls) { return {memory, 1, calls * kShortCallCost}; }
Yield waste_yield() { return {300, 0, 20 * kShortCallCost}; }

Kept kept_of(const Parent& parent, const Trial& trial) {
  return {std::make_shared<const std::string>(packed(parent)), &trial.binding()};
}

}  // namespace

// Fresh cases keep half, since they alone carry the value families that most faults need.
Guide::Lane::Lane() : sources({0.5, 0.1, 0.03, 0.03}, {300, 0.1, 10 * kShortCallCost}) {}

Guide::OpState::OpState()
    : yield(gain_yield(500, 20)), waste(waste_yield()), waste_by_dtype(kAllDTypes.size(), waste_yield()) {}

Guide::Guide(Signals steering, Signals measured, bool must_repeat)
    : steering_(std::move(steering)),
      measured_(std::move(measured)),
      must_repeat_(must_repeat),
      mutators_(2,
                Odds(std::vector(kMutatorNames.size(), 0.4 / kMutatorNames.size()), gain_yield(2000, 50))) {}

Origin Guide::advise(const Op& op, Length length, Random& random) {
  if (steering_.empty()) return {Source::kFresh, length};
  const std::lock_guard lock(mutex_);
  Lane& lane = ops_[&op].lane(length);
  const auto source = static_cast<Source>(lane.sources.pick(random));
  if (source == Source::kNeighbour) {
    const std::shared_ptr<Kept> kept = lane.novelties.frontier();
    if (kept == nullptr) return {Source::kFresh, length};
    return {source, length, {}, --kept->untried_neighbours, kept};
  }
  const Corpus& corpus = source == Source::kPeak ? lane.peaks : lane.novelties;
  if (source == Source::kFresh || corpus.size() == 0) return {Source::kFresh, length};
  const auto mutator = static_cast<Mutator>(mutators_of(source).pick(random));
  std::shared_ptr<Kept> kept = corpus.pick(random);
  std::shared_ptr<Kept> other = mutator == Mutator::kSplice ? corpus.pick(random) : kept;
  return {source, length, mutator, 0, std::move(kept), std::move(other)};
}

void Guide::forgo(const Op& op, const Origin& origin) {
  const std::lock_guard lock(mutex_);
  reward(ops_[&op], origin, 0, kForgoneCost);
}

void Guide::reward(OpState& state, const Origin& origin, double gain, Cost cost) {
  state.lane(origin.length).sources.add(static_cast<std::size_t>(origin.source), gain, cost);
  if (origin.source < Source::kNovelty) return;
  mutators_of(origin.source).add(static_cast<std::size_t>(origin.mutator), gain, cost);
  if (gain == 0) ++origin.kept->wear;
}

Features Guide::features_of(const Trial& trial, const Exam& exam) const {
  Features features = exam.features;
  if (measured_.contains(Signal::kPython)) add_error_classes(exam, features);
  if (measured_.contains(Signal::kNumeric)) add_output_classes(trial, exam, features);
  return features;
}

// Whether, not how many: one new path through a large kernel is not a thousand gains.
double Guide::gain_of(const Features& added, bool was_compiled) const {
  double gain = 0;
  for (const Feature& each : added) {
    // A compiler has far more blocks than the kernels that it makes, and any new shape finds some.
    if (was_compiled && each.domain == Domain::kBlock) continue;
    if (steering_.contains(signal_of(each.domain)) && (each.is_repeatable || !must_repeat_))
      gain = std::max(gain, each.domain == Domain::kOutputClass ? kOutputClassGain : 1);
  }
  return gain;
}

double Guide::climb(Corpus& peaks, const Trial& trial, const Peak& peak) {
  const Kept* best = peaks.best_in(peak.niche);
  const double record = best == nullptr ? kRoundingRatio : best->ratio;
  if (!(peak.ratio > record)) return 0;
  const bool is_real = best == nullptr || peak.ratio > kRealRise * record;
  Kept kept = kept_of(parent_of(trial.drawn, peak.index), trial);
  std::tie(kept.niche, kept.ratio, kept.wear) = std::tuple(peak.niche, peak.ratio, is_real ? 0 : best->wear);
  peaks.keep(std::move(kept));
  return kClimbGain * (peak.ratio - record);
}

void Guide::suggest(const Trial& trial) {
  const Parent parent = parent_of(trial.drawn, {});
  Kept kept = kept_of(parent, trial);
  kept.untried_neighbours = neighbour_count(parent);
  const std::lock_guard lock(mutex_);
  ops_[&trial.op()]
      .lane(trial.drawn.elements() > kLongestShort ? Length::kLong : Length::kShort)
      .novelties.keep(std::move(kept));
}

Features Guide::learn(const Trial& trial, const Origin& origin, const Exam& exam) {
  if (measured_.empty()) return {};
  Features features = features_of(trial, exam);
  const Peak peak = steering_.contains(Signal::kNumeric) ? peak_of(trial, exam) : Peak{};
  const std::lock_guard lock(mutex_);
  Features added = coverage_.add(trial.op(), std::move(features));
  if (steering_.empty() || trial.drawn.tiling || trial.drawn.near_miss) return added;

  OpState& state = ops_[&trial.op()];
  Lane& lane = state.lane(trial.drawn.elements() > kLongestShort ? Length::kLong : Length::kShort);
  const bool is_undecided = trial.op().has_reference() && exam.is_undecided();
  double gain = exam.ended_worker() ? 0 : gain_of(added, exam.was_compiled);
  if (gain > 0) {
    const Parent parent = parent_of(trial.drawn, peak.index);
    Kept kept = kept_of(parent, trial);
    if (gain == 1) kept.untried_neighbours = neighbour_count(parent);
    // So that cases which are new only in their values do not crowd out the others, nor those that no
    // oracle can judge.
    if (gain < 1 || is_undecided) kept.wear = kFailureWear;
    keep_novelty(lane, std::move(kept));
  }
  // Triage takes a failure at its first sighting, so there is nothing more to gain from it.
  const bool fails = exam.fails();
  if (!fails && peak.ratio <= 1) gain += climb(lane.peaks, trial, peak);
  // A comparison gains most where its sides differ in accuracy, whatever code they reach.
  const bool differs =
      !exam.accuracies.empty() && exam.accuracies.front().lost_bits != exam.accuracies.back().lost_bits;
  if (differs) gain += kDifferenceGain;
  if ((fails || is_undecided) && origin.source >= Source::kNovelty) origin.kept->wear += kFailureWear;

  reward(state, origin, gain, exam.cost);
  state.yield.add(gain, exam.cost);
  sum_rate(trial.op(), state);
  const double wasted = (fails || is_undecided) && !differs ? static_cast<double>(exam.cost) : 0;
  state.waste.add(wasted, exam.cost);
  state.waste_by_dtype[static_cast<std::size_t>(trial.drawn.dtype())].add(wasted, exam.cost);
  return added;
}

void Guide::keep_novelty(Lane& lane, Kept kept) {
  novelty_bytes_ += std::ssize(*kept.packed_parent);
  lane.novelties.keep(std::move(kept));
  if (novelty_bytes_ <= kMostNoveltyBytes) return;
  std::vector<Corpus*> corpora;
  for (auto& [op, state] : ops_) {
    for (Lane& each : state.lanes) corpora.push_back(&each.novelties);
  }
  // With room for a few thousand more, since a trim looks at every case.
  const std::int64_t wanted = kMostNoveltyBytes / 16 * 15;
  novelty_bytes_ = std::min(trim(corpora, wanted), wanted);
}

void Guide::sum_rate(const Op& op, OpState& state) {
  // Ops with a formula gain by their errors too, so each kind is compared with its own.
  RateSum& sum = rate_sums_[op.is_opaque() ? 1 : 0];
  sum.count += state.summed_rate == 0 ? 1 : 0;
  sum.total += state.yield.rate() - std::exchange(state.summed_rate, state.yield.rate());
}

Features Guide::cover(Features features) {
  const std::lock_guard lock(mutex_);
  return coverage_.add({}, std::move(features));
}

double Guide::weight(const Op& op) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&op);
  if (found == ops_.end() || found->second.summed_rate == 0) return 1;
  const OpState& state = found->second;
  const RateSum& sum = rate_sums_[op.is_opaque() ? 1 : 0];
  const double mean_rate = sum.total / sum.count;
  // The root, since a recent gain is only weak evidence of the next.
  return std::clamp(std::sqrt(state.yield.rate() / mean_rate) * (1 - state.waste.rate()), kLeastWeight,
                    kMostWeight);
}

double Guide::saturation(const Op& op) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&op);
  if (found == ops_.end()) return 0;
  return std::min(1 / (found->second.yield.rate() * kSaturatingCost), kMostSaturation);
}

double Guide::odds_of_skipping(const Trial& trial) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&trial.op());
  if (found == ops_.end()) return 0;
  return std::min(found->second.waste_by_dtype[static_cast<std::size_t>(trial.drawn.dtype())].rate(),
                  kMostSkipped);
}

std::vector<Kept> Guide::novelties() const {
  const std::lock_guard lock(mutex_);
  std::vector<Kept> all;
  for (const auto& [op, state] : ops_) {
    for (const Lane& lane : state.lanes) {
      for (const auto& kept : lane.novelties.cases()) all.push_back(*kept);
    }
  }
  return all;
}

Guide::Summary Guide::summary() const {
  const std::lock_guard lock(mutex_);
  Summary summary{coverage_.counts()};
  for (const auto& [op, state] : ops_) {
    for (const Lane& lane : state.lanes)
      summary.corpus += static_cast<std::int64_t>(lane.novelties.size() + lane.peaks.size());
  }
  return summary;
}

}  // namespace ulpfuzz
