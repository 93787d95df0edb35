// What a campaign has learned, and what it advises: which case to mutate and how, and which ops deserve
// more of the cost.
#pragma once

#include <map>
#include <mutex>

#include "engine/feedback/bandit.h"
#include "engine/feedback/cause_rates.h"
#include "engine/feedback/changed_code.h"
#include "engine/feedback/corpus.h"
#include "engine/feedback/coverage.h"
#include "engine/feedback/memory.h"
#include "engine/feedback/result_features.h"

namespace ulpfuzz {

// Where a test case comes from.
struct Lineage {
  enum class Kind : std::uint8_t {
    kFresh,
    kNeighbour,     // One choice away from a case that reached new code.
    kCoverageSeed,  // A mutant of a case that had a new feature.
    kErrorSeed,     // A mutant of the case with the largest error in its bucket.
    kLead,          // A case that follows a lead. See leads.h.
  };
  Kind kind = Kind::kFresh;
  Length length = Length::kShort;
  Mutator mutator = Mutator::kRedraw;
  std::int64_t neighbour = 0;
  // The corpus entries of a mutant, whose counts only the feedback may change. `other` is for splicing.
  std::shared_ptr<CorpusEntry> seed;
  std::shared_ptr<const CorpusEntry> other;
};

// Shared between jobs.
class Feedback {
 public:
  // No op's weight leaves this range, except by its causes and its changed code, so none is starved.
  static constexpr double kLeastWeight = 0.25;
  static constexpr double kMostWeight = 4;

  struct Summary {
    FeatureCounts features{};
    std::int64_t corpus = 0;
  };

  // It steers by `steering`, and counts the features of `measured`, which includes those. With no
  // steering, every test case is fresh and every op has the same weight. Where a seed `must_repeat` the
  // campaign, only repeatable features steer.
  Feedback(Signals steering, Signals measured, bool must_repeat);

  [[nodiscard]] bool must_repeat() const { return must_repeat_; }

  Lineage advise(const Op& op, Length length, Random& random);
  // Notes advice that gave no test case.
  void note_unusable(const Op& op, const Lineage& lineage);
  // Returns the test case's new features.
  Features learn(const TestCase& test, const Lineage& lineage, const Evaluation& evaluation);
  // Returns the new ones among the features of calls that were no test cases.
  Features cover(Features features);

  // Notes the causes that a case of a described op found, which may be none.
  void reward_causes(const TestCase& test, const Lineage& lineage, double causes, Cost cost);
  // Gives more of the cost to the ops whose native code differs between the two sides of a comparison.
  void compare_code(const ProbeStore& old_side, const ProbeStore& new_side);

  // Whether one of these new features is code that steers the search.
  [[nodiscard]] bool has_new_code(const Features& added, bool was_compiled) const;
  // Returns the few ops that were first to reach a large part of the blocks.
  [[nodiscard]] std::vector<const Op*> first_to_reach(const std::vector<std::uint64_t>& blocks) const;
  // The plan's share of the fresh cases is this many times its usual one.
  [[nodiscard]] double factor(Plan plan) const { return plan_rates_.factor(static_cast<std::size_t>(plan)); }
  // Short cases get this many times their usual share of the cost, where long ones get theirs.
  [[nodiscard]] double preference_for_short() const;
  // An op's share of the cost, where 1 is the usual.
  [[nodiscard]] double weight(const Op& op) const;
  // 0 while the op's cases keep bringing something new, 1 once a hundred in a row have not, and at most 2.
  [[nodiscard]] double saturation(const Op& op) const;
  // The chance of passing over a test case. It is the part of the cost of its op and dtype that has gone to
  // undecided calls, and to failures that triage has seen already.
  [[nodiscard]] double chance_of_skipping(const TestCase& test) const;

  // Adds a case to the corpus, as if it had reached new code.
  void suggest(const TestCase& test);
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] std::vector<CorpusEntry> coverage_seeds() const;

  [[nodiscard]] SearchMemory memory() const;
  // Before the first test case. What belongs to none of `bindings` is dropped.
  void recall(const SearchMemory& memory, const std::vector<const Binding*>& bindings);

 private:
  // Short cases and long ones have budgets of their own, and so have corpora of their own.
  struct Lane {
    Lane();
    Bandit kinds;
    Corpus coverage_seeds;
    Corpus error_seeds;
  };

  struct OpState {
    OpState();
    std::array<Lane, 2> lanes;
    RewardRate reward_rate;
    // What this op has added to its RateSum.
    double summed_rate = 0;
    // The arm of `subject_rates_`, once the op has been rewarded.
    std::optional<std::size_t> subject;
    std::int64_t cases = 0;
    // A case has failed or been suspect. Such an op gives further causes at about twice the rate of the
    // others.
    bool has_erred = false;
    RewardRate waste;
    std::vector<RewardRate> waste_by_dtype;

    Lane& lane(Length length) { return lanes[static_cast<std::size_t>(length)]; }
    // The order is that of OpMemory::rates, which released databases hold.
    std::vector<RewardRate*> rates();
  };

  struct RateSum {
    double total = 0;
    double count = 0;
  };

  [[nodiscard]] double gain_of(const Features& added, bool was_compiled) const;
  // Keeps the test case if its error is its bucket's largest. Returns the gain.
  static double climb(Corpus& error_seeds, const TestCase& test, const MaxError& max_error);
  void keep_coverage_seed(Lane& lane, CorpusEntry entry);
  void sum_rate(const Op& op, OpState& state);
  void reward(OpState& state, const Lineage& lineage, double gain, Cost cost);
  Bandit& mutators_of(Lineage::Kind kind) { return mutators_[kind == Lineage::Kind::kErrorSeed ? 1 : 0]; }

  Signals steering_;
  Signals measured_;
  bool must_repeat_;
  mutable std::mutex mutex_;
  Coverage coverage_;
  std::map<const Op*, OpState> ops_;
  std::array<RateSum, 2> rate_sums_;
  // The bytes of all coverage seeds, including those that have been displaced since the last trim.
  std::int64_t seed_bytes_ = 0;
  // All ops share these two bandits, for coverage seeds and for error seeds.
  std::vector<Bandit> mutators_;
  CauseRates plan_rates_;
  // Arm 0 is the fresh cases, and arm 1 the mutants.
  CauseRates lineage_rates_;
  // The arms follow Length.
  CauseRates length_rates_;
  // Bugs cluster in the parts of a library, and a file of descriptions is about one part. Each file is an
  // arm. A file has few causes, so its prior is weak.
  CauseRates subject_rates_{2};
  std::map<std::string, std::size_t> subjects_;
  ChangedCode changed_code_;
  std::map<const Op*, double> change_factors_;
};

}  // namespace ulpfuzz
