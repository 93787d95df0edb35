// Follows up what a search has seen: a threshold that a case was compared with, new code that a case reached,
// and the trigger of a finding. Each lead is worth a few test cases.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_set>

#include "engine/feedback/cause_rates.h"
#include "engine/feedback/siblings.h"
#include "engine/generate/variants.h"
#include "oracles/judge.h"

namespace ulpfuzz {

// Jobs share one object. It holds only leads on described ops, whose cases are valid.
class Leads {
 public:
  enum class Kind : std::uint8_t {
    kThreshold,  // The other side of a comparison.
    kHostile,    // Other values, layouts and derivatives on a case that reached new code.
    kSibling,    // A finding's trigger on an op that is like the finding's.
    kTrigger,    // A finding's class of trigger on every op.
  };
  static constexpr std::size_t kKinds = 4;

  explicit Leads(const Generator& generator, const std::vector<const Binding*>& bindings);

  // Must be called for every case of the search. `has_new_code` says that it reached new blocks or kernels.
  void add_case(const TestCase& test, bool has_new_code);
  void add_comparisons(const TestCase& test, const std::vector<Compared>& comparisons);
  // For a few extreme values that overflow a half type: tries many moderate ones, which would be a worse bug.
  void add_overflow(const TestCase& shrunk);
  // `shrunk` may be of another library. `sharers` are the ops that are known to run the blocks of its bug.
  void add_finding(const std::shared_ptr<const TestCase>& shrunk, const std::vector<const Op*>& sharers);

  struct Lead {
    // Takes the number of the try, from 0. Empty where that try does not fit.
    std::function<std::optional<TestCase>(std::size_t, Random&)> draw;
    std::int64_t tries_left = 1;
    // After each try, the lead's priority is multiplied by this.
    double fading = 1;
    std::size_t tried = 0;
    // The further tries that its costly cases count as, and that it has not yet given up.
    std::int64_t debt = 0;
  };
  struct Try {
    TestCase test;
    std::shared_ptr<Lead> lead;
  };

  // Whether the ops have had their first cases, on average.
  [[nodiscard]] bool are_due() const { return cases_ >= kFirstCasesOfOp * std::ssize(ops_); }
  // Empty where no lead of the kind is left, or none fits in many tries.
  std::optional<Try> draw(Kind kind, Random& random);
  // A costly case counts as several tries of its lead.
  void charge(Lead& lead, Cost cost);

 private:
  using Queue = std::multimap<double, std::shared_ptr<Lead>, std::greater<>>;

  // These two need the lock.
  void push(Kind kind, double priority, Lead lead);
  void add_trigger(const std::shared_ptr<const TestCase>& shrunk);
  [[nodiscard]] std::optional<TestCase> on_op(const Op* op, const TestCase& shrunk, bool is_literal,
                                              Random& random) const;

  Generator generator_;
  std::vector<const Op*> ops_;
  std::map<const Op*, std::vector<const Binding*>> bindings_;
  Siblings siblings_;
  std::atomic<std::int64_t> cases_ = 0;
  std::mutex mutex_;
  std::array<Queue, kKinds> queues_;
  std::map<const Op*, double> cases_of_op_;
  // The hashes of the crossings that have been queued, each with its comparison.
  std::unordered_set<std::size_t> crossed_;
  std::set<TriggerClass> swept_;
};

}  // namespace ulpfuzz
