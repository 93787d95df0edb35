// Every test case's observations become verdicts here.
#pragma once

#include <vector>
#include "core/program/feature.h"
#include "oracles/accuracy.h"
#include "oracles/policy.h"

namespace ulpfuzz {

// A cost is roughly microseconds, but it is counted from calls and elements and never from a clock, so that a
// seed decides everything that a campaign does.
using Cost = std::int64_t;

struct Evaluation {
  // These two have one item for every target.
  std::vector<Observation> observations;
  std::vector<Judgement> judgements;
  // This has one item for every target if the policy measures accuracy, or if the two sides of a comparison
  // differ. Otherwise it is empty.
  std::vector<Accuracy> accuracies;
  Plan plan = Plan::kPlain;
  // The elements of the largest input, and of the largest tensor that a call of the large tier makes.
  std::int64_t elements = 0;
  std::int64_t large_elements = 0;

  // An executor fills in the rest. The features come from the probes of all targets.
  Features features;
  std::vector<Compared> comparisons;
  Cost cost = 0;
  // A target compiled the call, so its new blocks are mostly the compiler's.
  bool was_compiled = false;

  [[nodiscard]] bool fails() const;
  // Whether every target returned elements, and no target's could be judged.
  [[nodiscard]] bool is_undecided() const;
  [[nodiscard]] bool ended_worker() const;
  // Whether every target returned the same bytes.
  [[nodiscard]] bool is_unanimous() const;
};

// This function is pure: it runs nothing, and its arguments decide its result. There must be one observation
// for each of the policy's targets.
Evaluation judge(const TestCase& test, std::vector<Observation> observations, const Policy& policy,
                 Precision precision);
// This overload uses reference values that the caller began to compute while the targets ran.
Evaluation judge(const TestCase& test, std::vector<Observation> observations, const Policy& policy,
                 ReferenceValues& reference);

}  // namespace ulpfuzz
