// The interface between the scheduler and whatever makes test cases.
#pragma once

#include "engine/feedback/feedback.h"
#include "engine/feedback/leads.h"

namespace ulpfuzz {

// A round trip to a worker is then a few percent of a batch, and a crash reruns little.
inline constexpr std::size_t kBatchCases = 48;

struct SampledCase {
  TestCase test;
  Lineage lineage;
  // The same call was made lately.
  bool is_repeat = false;
  // Set where the test case is this earlier one with new values.
  std::shared_ptr<const TestCase> original;
  // Set where the test case follows a lead.
  std::shared_ptr<Leads::Lead> lead;
};
using Batch = std::vector<SampledCase>;

// For one thread.
class Source {
 public:
  virtual ~Source() = default;

  // Empty where the source has nothing to do for now. It may be called before the last batch is settled. A
  // source that makes calls of its own gives a batch with no cases, and makes them as that is settled.
  virtual std::optional<Batch> next() = 0;
  // Takes one evaluation for each case of the source's batch, and returns what the batch cost.
  virtual Cost settle(const Batch& /*batch*/, const std::vector<Evaluation>& evaluations) {
    Cost cost = 0;
    for (const Evaluation& evaluation : evaluations) cost += evaluation.cost;
    return cost;
  }
  // Takes a settled batch of a source that has this one among its observers.
  virtual void observe(const Batch& /*batch*/, const std::vector<Evaluation>& /*evaluations*/) {}

  std::vector<Source*> observers;
};

}  // namespace ulpfuzz
