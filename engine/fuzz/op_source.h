// Draws fresh cases and mutants of a set of ops. The ops share the cost by the feedback's weights, and long
// cases get a third of each op's share.
#pragma once

#include "engine/fuzz/fair_shares.h"
#include "engine/fuzz/source.h"

namespace ulpfuzz {

inline bool has_any_returned(const Evaluation& evaluation) {
  return std::ranges::any_of(evaluation.observations,
                             [](const Observation& each) { return std::holds_alternative<Returned>(each); });
}

// Says how programs are batched and resampled, which depends on what a target pays for a new program.
struct Strategy {
  std::size_t most_cases = kBatchCases;
  // Bounds the memory of a batch of long cases.
  Cost most_cost = 25'000;
  // What a target pays before it first runs a program.
  std::function<Cost(const Program&)> setup_cost = [](const Program&) { return 0; };
  std::function<bool(const TestCase&)> admits = [](const TestCase&) { return true; };
  // The target reuses its work only for the very same batch, so no program may be mutated or left out alone.
  bool keeps_batch = false;

  // What resampling may cost at most, where new cases cost 1.
  double resample_weight = 1;
  // A row is the runs of one program in succession, which find its code in the caches. This gives the length
  // of the rows of a case that has just run, or 0 where the case is not resampled.
  std::function<Cost(const SampledCase&, const Evaluation&, Random&)> row_length;
  int most_rows = 1;
  // What a resampled run costs beyond its evaluation's count.
  std::function<Cost(const Evaluation&)> overhead = [](const Evaluation&) { return 0; };
};

class OpSource : public Source {
 public:
  // With no feedback, every test case is fresh and the shares are equal.
  OpSource(Generator generator, const std::vector<const Binding*>& bindings, std::uint64_t seed,
           Feedback* feedback = nullptr, Strategy strategy = {});

  std::optional<Batch> next() override;
  Cost settle(const Batch& batch, const std::vector<Evaluation>& evaluations) override;

  // A new op starts level with the others. All of an op's bindings must be added between two draws.
  void add(const Binding& binding);

  // Charges the case's least cost to its op. Empty once no binding can be drawn within the generator's
  // limits.
  std::optional<SampledCase> draw();
  // Charges the rest of the case's cost, and notes whether every target refused its kind of call.
  void settle_case(const SampledCase& sampled, const Evaluation& evaluation);
  void charge(const SampledCase& sampled, Cost cost) {
    charge(index_of_.at(&sampled.test.op()), sampled.lineage.length, cost);
  }
  void note_refusal(const TestCase& test, const Evaluation& evaluation);
  // Whether to leave the case out, since its like have been refused, undecided, failing or costly.
  bool passes_over(const TestCase& test, Length length);
  // Whether the same call was made lately. Notes that it is made now.
  bool is_repeat(const TestCase& test);

  const Generator generator;
  const Strategy strategy;

 private:
  struct Entry {
    const Binding* binding;
    bool was_drawn = false;
    int misses = 0;
  };
  struct SampledOp {
    const Op* op;
    std::vector<Entry> entries;
    // Its members are numbered as Length is.
    FairShares lengths;
    Cost spent = 0;
  };

  void charge(std::size_t index, Length length, Cost cost);
  // False where no op has a binding left.
  bool choose_op();
  std::optional<SampledCase> try_draw(SampledOp& op);
  std::optional<TestCase> draw_fresh(SampledOp& op, Length length);
  std::optional<TestCase> draw_mutant(const SampledOp& op, const Lineage& lineage);
  [[nodiscard]] bool is_always_refused(const TestCase& test) const;

  Feedback* feedback_;
  Random random_;
  std::vector<SampledOp> ops_;
  std::map<const Op*, std::size_t> index_of_;
  FairShares shares_;
  // The same as an op's `lengths`, for all ops together. One long case can cost more than its op's share of a
  // whole campaign, so the ops' own budgets alone would give long cases most of the time.
  FairShares lengths_;
  // The op that is being drawn from, and what it may still spend before another is chosen.
  std::size_t turn_ = 0;
  Cost turn_left_ = 0;
  int failed_draws_ = 0;
  // For a binding and a kind of derivative or twin: refusals so far, or -1 once one has returned.
  std::map<std::pair<const Binding*, int>, int> refusals_;
  // Hashes of recent calls. A new hash overwrites an old one, so memory stays flat.
  std::vector<std::uint64_t> recent_;
};

}  // namespace ulpfuzz
