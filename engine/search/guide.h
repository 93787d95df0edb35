// What a campaign has learned, and what it advises: which case to mutate and how, and which ops deserve
// more of the cost.
#pragma once

#include <map>
#include <mutex>

#include "engine/search/corpus.h"
#include "engine/search/coverage.h"
#include "engine/search/memory.h"
#include "engine/search/result_features.h"
#include "engine/search/yield.h"

namespace ulpfuzz {

// Where a trial comes from.
struct Origin {
  enum class Source : std::uint8_t {
    kFresh,
    kNeighbour,  // One choice away from a case that reached new code.
    kNovelty,    // A mutant of a case that had a new feature.
    kPeak,       // A mutant of the case with the largest error in its niche.
  };
  Source source = Source::kFresh;
  Length length = Length::kShort;
  Mutator mutator = Mutator::kRedraw;
  std::int64_t neighbour = 0;
  // Only the guide touches their counts. `other` is for splicing.
  std::shared_ptr<Kept> kept;
  std::shared_ptr<const Kept> other;
};

// Shared between jobs.
class Guide {
 public:
  // No op's weight leaves this range, so none is starved.
  static constexpr double kLeastWeight = 0.25;
  static constexpr double kMostWeight = 4;

  struct Summary {
    FeatureCounts features{};
    std::int64_t corpus = 0;
  };

  // It steers by `steering`, and counts the features of `measured`, which includes those. With no
  // steering, every trial is fresh and every op has the same weight. Where a seed `must_repeat` the
  // campaign, only repeatable features steer.
  Guide(Signals steering, Signals measured, bool must_repeat);

  [[nodiscard]] bool must_repeat() const { return must_repeat_; }

  Origin advise(const Op& op, Length length, Random& random);
  // For advice that gave no trial.
  void forgo(const Op& op, const Origin& origin);
  // Returns the trial's new features.
  Features learn(const Trial& trial, const Origin& origin, const Exam& exam);
  // The same for the features of calls that were no trials.
  Features cover(Features features);

  // An op's share of the cost, where 1 is the usual.
  [[nodiscard]] double weight(const Op& op) const;
  // 0 while the op's cases keep bringing something new, 1 once a hundred in a row have not, and at most 2.
  [[nodiscard]] double saturation(const Op& op) const;
  // The odds with which to pass over a trial, since most of the cost of its like has gone to failures
  // that triage has seen already.
  [[nodiscard]] double odds_of_skipping(const Trial& trial) const;

  // Keeps a case to mutate, as if it had been first to do something.
  void suggest(const Trial& trial);
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] std::vector<Kept> novelties() const;

  [[nodiscard]] SearchMemory memory() const;
  // Before the first trial. What belongs to none of `bindings` is dropped.
  void recall(const SearchMemory& memory, const std::vector<const Binding*>& bindings);

 private:
  // Short cases and long ones have budgets of their own, and so are kept apart.
  struct Lane {
    Lane();
    Odds sources;
    Corpus novelties;
    Corpus peaks;
  };

  struct OpState {
    OpState();
    std::array<Lane, 2> lanes;
    Yield yield;
    // Its part of a RateSum.
    double summed_rate = 0;
    Yield waste;
    std::vector<Yield> waste_by_dtype;

    Lane& lane(Length length) { return lanes[static_cast<std::size_t>(length)]; }
    // In the order that a memory has them.
    std::vector<Yield*> yields();
  };

  struct RateSum {
    double total = 0;
    double count = 0;
  };

  [[nodiscard]] Features features_of(const Trial& trial, const Exam& exam) const;
  [[nodiscard]] double gain_of(const Features& added, bool was_compiled) const;
  // Keeps the trial if its error is its niche's largest. Returns the gain.
  static double climb(Corpus& peaks, const Trial& trial, const Peak& peak);
  void keep_novelty(Lane& lane, Kept kept);
  void sum_rate(const Op& op, OpState& state);
  void reward(OpState& state, const Origin& origin, double gain, Cost cost);
  Odds& mutators_of(Origin::Source source) { return mutators_[source == Origin::Source::kPeak ? 1 : 0]; }

  Signals steering_;
  Signals measured_;
  bool must_repeat_;
  mutable std::mutex mutex_;
  Coverage coverage_;
  std::map<const Op*, OpState> ops_;
  std::array<RateSum, 2> rate_sums_;
  // Of all novelties, and of those that others have displaced since the last trim.
  std::int64_t novelty_bytes_ = 0;
  // Over all ops: for novelties, and for peaks.
  std::vector<Odds> mutators_;
};

}  // namespace ulpfuzz
