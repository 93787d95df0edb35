// Gives the test cases of one kind of lead.
#pragma once

#include "engine/fuzz/op_source.h"

namespace ulpfuzz {

class LeadSource : public Source {
 public:
  // `origin` says how cases are batched, and which have been made lately or are not worth making.
  LeadSource(Leads& leads, Leads::Kind kind, OpSource& origin, std::uint64_t seed)
      : leads_(leads), kind_(kind), origin_(origin), random_(seed) {}

  std::optional<Batch> next() override {
    if (!leads_.are_due()) return std::nullopt;
    const Strategy& strategy = origin_.strategy;
    Batch batch;
    Cost cost = 0;
    for (std::size_t draws = 0;
         draws < 4 * strategy.most_cases && batch.size() < strategy.most_cases && cost < strategy.most_cost;
         ++draws) {
      std::optional<Leads::Try> tried = leads_.draw(kind_, random_);
      if (!tried) break;
      TestCase& test = tried->test;
      const Length length = test.drawn.elements() > kLongestShort ? Length::kLong : Length::kShort;
      if (origin_.passes_over(test, length) || origin_.is_repeat(test)) continue;
      cost += least_cost(test);
      batch.push_back({std::move(test), {Lineage::Kind::kLead, length}});
      batch.back().lead = std::move(tried->lead);
    }
    return batch.empty() ? std::nullopt : std::optional(std::move(batch));
  }

  Cost settle(const Batch& batch, const std::vector<Evaluation>& evaluations) override {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      origin_.note_refusal(batch[i].test, evaluations[i]);
      leads_.charge(*batch[i].lead, evaluations[i].cost - origin_.strategy.setup_cost(batch[i].test.program));
    }
    return Source::settle(batch, evaluations);
  }

 private:
  Leads& leads_;
  Leads::Kind kind_;
  OpSource& origin_;
  Random random_;
};

}  // namespace ulpfuzz
