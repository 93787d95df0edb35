#include "engine/feedback/feedback.h"

#include <cmath>
#include <utility>

namespace ulpfuzz {
namespace {

using enum Lineage::Kind;

constexpr double kShortCallCost = 200;
// The cost of drawing a mutant that cannot be used.
constexpr Cost kUnusableCost = 50;
// New code is the unit of gain. A class of output comes ten times as easily.
constexpr double kOutputClassGain = 0.1;
// The gain of raising an error by its whole bound.
constexpr double kClimbGain = 2;
// The last rounding alone errs by a quarter of its bound, so a smaller error says nothing of the kernel.
constexpr double kRoundingRatio = 0.26;
// Records of mere rounding noise rise ever less, while an error that really grows keeps rising by more.
constexpr double kRealRise = 1.03;
// A difference in accuracy between two sides is worth half as much as new code.
constexpr double kDifferenceGain = 0.5;
// A failing or undecided mutant lowers its parent's priority as much as this many useless mutants.
constexpr double kFailureStaleness = 16;
// An op is saturated once one gain costs this much.
constexpr double kSaturatingCost = 100 * kShortCallCost;
constexpr double kMostSaturation = 2;
// A known failure may hide another, so some cases of a failing dtype always run.
constexpr double kMostSkipped = 0.9;
// This holds about 40,000 cases. With PyTorch, over half of them are stale by the time that it is full.
constexpr std::int64_t kMostSeedBytes = std::int64_t{48} << 20U;

// The rate starts optimistic, as if `calls` calls had brought one gain.
RewardRate gain_rate(double memory, double calls) { return {memory, 1, calls * kShortCallCost}; }
RewardRate waste_rate() { return {300, 0, 20 * kShortCallCost}; }

// Ops with a formula gain by their errors too, so their rates are compared only with each other.
std::size_t peer_group_of(const Op& op) { return op.learned_text.empty() ? 0 : 1; }

Length length_of(const TestCase& test) {
  return test.drawn.elements() > kLongestShort ? Length::kLong : Length::kShort;
}

CorpusEntry entry_of(const Parent& parent, const TestCase& test) {
  return {std::make_shared<const std::string>(packed(parent)), &test.binding()};
}

}  // namespace

// Fresh cases keep half, since they alone carry the value families that most bugs need.
Feedback::Lane::Lane() : kinds({0.5, 0.1, 0.03, 0.03}, {300, 0.1, 10 * kShortCallCost}) {}

Feedback::OpState::OpState()
    : reward_rate(gain_rate(500, 20)),
      waste(waste_rate()),
      waste_by_dtype(all_dtypes().size(), waste_rate()) {}

Feedback::Feedback(Signals steering, Signals measured, bool must_repeat)
    : steering_(std::move(steering)),
      measured_(std::move(measured)),
      must_repeat_(must_repeat),
      mutators_(2,
                Bandit(std::vector(kMutatorNames.size(), 0.4 / kMutatorNames.size()), gain_rate(2000, 50))) {}

Lineage Feedback::advise(const Op& op, Length length, Random& random) {
  const double chance_of_mutating = lineage_rates_.factor(1) / lineage_rates_.factor(0);
  if (steering_.empty() || (chance_of_mutating < 1 && !random.chance(chance_of_mutating)))
    return {kFresh, length};
  const std::lock_guard lock(mutex_);
  Lane& lane = ops_[&op].lane(length);
  const auto kind = static_cast<Lineage::Kind>(lane.kinds.pick(random));
  if (kind == kNeighbour) {
    const std::shared_ptr<CorpusEntry> entry = lane.coverage_seeds.frontier();
    if (entry == nullptr) return {kFresh, length};
    return {kind, length, {}, --entry->untried_neighbours, entry};
  }
  const Corpus& corpus = kind == kErrorSeed ? lane.error_seeds : lane.coverage_seeds;
  if (kind == kFresh || corpus.size() == 0) return {kFresh, length};
  const auto mutator = static_cast<Mutator>(mutators_of(kind).pick(random));
  std::shared_ptr<CorpusEntry> entry = corpus.pick(random);
  std::shared_ptr<CorpusEntry> other = mutator == Mutator::kSplice ? corpus.pick(random) : entry;
  return {kind, length, mutator, 0, std::move(entry), std::move(other)};
}

void Feedback::note_unusable(const Op& op, const Lineage& lineage) {
  const std::lock_guard lock(mutex_);
  reward(ops_[&op], lineage, 0, kUnusableCost);
}

void Feedback::reward(OpState& state, const Lineage& lineage, double gain, Cost cost) {
  if (lineage.kind == kLead) return;
  state.lane(lineage.length).kinds.add(static_cast<std::size_t>(lineage.kind), gain, cost);
  if (lineage.kind < kCoverageSeed) return;
  mutators_of(lineage.kind).add(static_cast<std::size_t>(lineage.mutator), gain, cost);
  if (gain == 0) ++lineage.seed->staleness;
}

// The number of new features does not count: one new path through a large kernel is not a thousand gains.
double Feedback::gain_of(const Features& added, bool was_compiled) const {
  double gain = 0;
  for (const Feature& each : added) {
    // A compiler has far more blocks than the kernels that it makes, and any new shape finds some.
    if (was_compiled && each.domain == Domain::kBlock) continue;
    if (steering_.contains(signal_of(each.domain)) && (each.is_repeatable || !must_repeat_))
      gain = std::max(gain, each.domain == Domain::kOutputClass ? kOutputClassGain : 1);
  }
  return gain;
}

bool Feedback::has_new_code(const Features& added, bool was_compiled) const {
  Features code;
  std::ranges::copy_if(added, std::back_inserter(code), [](const Feature& each) {
    return each.domain == Domain::kBlock || each.domain == Domain::kCounter || each.domain == Domain::kKernel;
  });
  return gain_of(code, was_compiled) > 0;
}

double Feedback::climb(Corpus& error_seeds, const TestCase& test, const MaxError& max_error) {
  const CorpusEntry* best = error_seeds.best_in(max_error.bucket);
  const double record = best == nullptr ? kRoundingRatio : best->ratio;
  if (!(max_error.ratio > record)) return 0;
  const bool is_real = best == nullptr || max_error.ratio > kRealRise * record;
  CorpusEntry entry = entry_of(parent_of(test.drawn, max_error.index), test);
  std::tie(entry.bucket, entry.ratio, entry.staleness) =
      std::tuple(max_error.bucket, max_error.ratio, is_real ? 0 : best->staleness);
  error_seeds.keep(std::move(entry));
  return kClimbGain * (max_error.ratio - record);
}

void Feedback::suggest(const TestCase& test) {
  const Parent parent = parent_of(test.drawn, {});
  CorpusEntry entry = entry_of(parent, test);
  entry.untried_neighbours = neighbour_count(parent);
  const std::lock_guard lock(mutex_);
  ops_[&test.op()].lane(length_of(test)).coverage_seeds.keep(std::move(entry));
}

Features Feedback::learn(const TestCase& test, const Lineage& lineage, const Evaluation& evaluation) {
  if (measured_.empty()) return {};
  Features features = evaluation.features;
  if (measured_.contains(Signal::kPython)) add_error_classes(evaluation, features);
  if (measured_.contains(Signal::kNumeric)) add_output_classes(test, evaluation, features);
  const MaxError max_error =
      steering_.contains(Signal::kNumeric) ? max_error_of(test, evaluation) : MaxError{};
  const std::lock_guard lock(mutex_);
  Features added = coverage_.add(&test.op(), std::move(features));
  // The mutants of a large varied case would take all of its op's time.
  const auto is_costly = [](const Input& each) {
    return each.tensor->count() > kLargestUnrepeated && !is_uniform(*each.tensor);
  };
  if (steering_.empty() || test.variation || std::ranges::any_of(test.drawn.inputs, is_costly)) return added;

  OpState& state = ops_[&test.op()];
  Lane& lane = state.lane(length_of(test));
  const bool is_undecided = test.op().has_reference() && evaluation.is_undecided();
  double gain = evaluation.ended_worker() ? 0 : gain_of(added, evaluation.was_compiled);
  if (gain > 0) {
    const Parent parent = parent_of(test.drawn, max_error.index);
    CorpusEntry entry = entry_of(parent, test);
    if (gain == 1) entry.untried_neighbours = neighbour_count(parent);
    // Cases that are new only in their values, or that no oracle can judge, must not crowd out the others.
    if (gain < 1 || is_undecided) entry.staleness = kFailureStaleness;
    keep_coverage_seed(lane, std::move(entry));
  }
  // Triage takes a failure at its first sighting, so there is nothing more to gain from it.
  const bool fails = evaluation.fails();
  if (!fails && max_error.ratio <= 1) gain += climb(lane.error_seeds, test, max_error);
  // A comparison gains most where its sides differ in accuracy, whatever code they reach.
  const bool differs = !evaluation.accuracies.empty() &&
                       evaluation.accuracies.front().lost_bits != evaluation.accuracies.back().lost_bits;
  if (differs) gain += kDifferenceGain;
  if ((fails || is_undecided) && lineage.seed && lineage.kind != kNeighbour)
    lineage.seed->staleness += kFailureStaleness;

  reward(state, lineage, gain, evaluation.cost);
  state.reward_rate.add(gain, evaluation.cost);
  sum_rate(test.op(), state);
  const double wasted = (fails || is_undecided) && !differs ? static_cast<double>(evaluation.cost) : 0;
  ++state.cases;
  state.has_erred = state.has_erred || std::ranges::any_of(evaluation.judgements, [](const Judgement& each) {
                      return !each.verdicts.empty();
                    });
  // An op with many undecided cases is an ill-conditioned one, and those have more bugs than the others.
  state.waste.add(fails ? wasted : 0, evaluation.cost);
  state.waste_by_dtype[static_cast<std::size_t>(test.drawn.dtype())].add(wasted, evaluation.cost);
  return added;
}

void Feedback::keep_coverage_seed(Lane& lane, CorpusEntry entry) {
  seed_bytes_ += std::ssize(*entry.packed_parent);
  lane.coverage_seeds.keep(std::move(entry));
  if (seed_bytes_ <= kMostSeedBytes) return;
  std::vector<Corpus*> corpora;
  for (auto& [op, state] : ops_) {
    for (Lane& each : state.lanes) corpora.push_back(&each.coverage_seeds);
  }
  // A trim looks at every case, so it leaves room for a few thousand more.
  const std::int64_t wanted = kMostSeedBytes / 16 * 15;
  seed_bytes_ = std::min(trim(corpora, wanted), wanted);
}

void Feedback::sum_rate(const Op& op, OpState& state) {
  RateSum& sum = rate_sums_[peer_group_of(op)];
  sum.count += state.summed_rate == 0 ? 1 : 0;
  sum.total += state.reward_rate.rate() - std::exchange(state.summed_rate, state.reward_rate.rate());
}

Features Feedback::cover(Features features) {
  const std::lock_guard lock(mutex_);
  return coverage_.add(nullptr, std::move(features));
}

void Feedback::reward_causes(const TestCase& test, const Lineage& lineage, double causes, Cost cost) {
  {
    const std::lock_guard lock(mutex_);
    std::optional<std::size_t>& subject = ops_[&test.op()].subject;
    if (!subject) subject = subjects_.emplace(*test.op().where.file, subjects_.size()).first->second;
    subject_rates_.add(*subject, causes, cost);
  }
  if (lineage.kind == kLead) return;
  lineage_rates_.add(lineage.kind == kFresh ? 0 : 1, causes, cost);
  length_rates_.add(static_cast<std::size_t>(lineage.length), causes, cost);
  if (lineage.kind == kFresh && lineage.length == Length::kShort)
    plan_rates_.add(static_cast<std::size_t>(test.drawn.plan()), causes, cost);
}

double Feedback::preference_for_short() const {
  return std::clamp(length_rates_.factor(0) / length_rates_.factor(1), CauseRates::kLeastFactor,
                    CauseRates::kMostFactor);
}

void Feedback::compare_code(const ProbeStore& old_side, const ProbeStore& new_side) {
  if (!steering_.contains(Signal::kBlocks)) return;
  const std::lock_guard lock(mutex_);
  // The factors take a pass over all functions, so they are made again only once those have grown by a part.
  const std::size_t known = changed_code_.known(1);
  if (new_side.body_count() <= known + known / 32) return;
  changed_code_.add(0, old_side.bodies_since(changed_code_.known(0)));
  changed_code_.add(1, new_side.bodies_since(known));
  change_factors_ = changed_code_.factors([&](std::uint64_t block) { return coverage_.first_with(block); });
}

std::vector<const Op*> Feedback::first_to_reach(const std::vector<std::uint64_t>& blocks) const {
  const std::lock_guard lock(mutex_);
  std::map<const Op*, std::size_t> counts;
  std::vector<const Op*> ops;
  for (const std::uint64_t block : blocks) {
    const Op* op = coverage_.first_with(block);
    if (op != nullptr && ++counts[op] == 1 + blocks.size() / 10) ops.push_back(op);
  }
  return ops;
}

double Feedback::weight(const Op& op) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&op);
  if (found == ops_.end() || found->second.summed_rate == 0) return 1;
  const OpState& state = found->second;
  const RateSum& sum = rate_sums_[peer_group_of(op)];
  const double mean_rate = sum.total / sum.count;
  const auto changed = change_factors_.find(&op);
  double factor = changed == change_factors_.end() ? 1 : changed->second;
  if (state.subject && state.cases >= kFirstCasesOfOp)
    factor *= subject_rates_.factor(*state.subject) * (state.has_erred ? 2 : 1);
  // The weight follows the square root, since a recent gain is only weak evidence of the next.
  return factor * std::clamp(std::sqrt(state.reward_rate.rate() / mean_rate) * (1 - state.waste.rate()),
                             kLeastWeight, kMostWeight);
}

double Feedback::saturation(const Op& op) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&op);
  if (found == ops_.end()) return 0;
  return std::min(1 / (found->second.reward_rate.rate() * kSaturatingCost), kMostSaturation);
}

double Feedback::chance_of_skipping(const TestCase& test) const {
  const std::lock_guard lock(mutex_);
  const auto found = ops_.find(&test.op());
  if (found == ops_.end()) return 0;
  return std::min(found->second.waste_by_dtype[static_cast<std::size_t>(test.drawn.dtype())].rate(),
                  kMostSkipped);
}

std::vector<CorpusEntry> Feedback::coverage_seeds() const {
  const std::lock_guard lock(mutex_);
  std::vector<CorpusEntry> all;
  for (const auto& [op, state] : ops_) {
    for (const Lane& lane : state.lanes) {
      for (const auto& entry : lane.coverage_seeds.cases()) all.push_back(*entry);
    }
  }
  return all;
}

Feedback::Summary Feedback::summary() const {
  const std::lock_guard lock(mutex_);
  Summary summary{coverage_.counts()};
  for (const auto& [op, state] : ops_) {
    for (const Lane& lane : state.lanes)
      summary.corpus += static_cast<std::int64_t>(lane.coverage_seeds.size() + lane.error_seeds.size());
  }
  return summary;
}

}  // namespace ulpfuzz
