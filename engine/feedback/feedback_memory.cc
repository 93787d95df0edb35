// Converts the feedback's state to and from a SearchMemory.
#include <algorithm>

#include "engine/feedback/feedback.h"

namespace ulpfuzz {
namespace {

std::vector<RewardRate::Sums> sums_of(const std::vector<RewardRate*>& rates) {
  std::vector<RewardRate::Sums> sums(rates.size());
  std::ranges::transform(rates, sums.begin(), &RewardRate::sums);
  return sums;
}

// A release with other mutators or dtypes starts these rates anew, and learns them again within seconds.
void recall_sums(const std::vector<RewardRate*>& rates, const std::vector<RewardRate::Sums>& sums) {
  for (std::size_t i = 0; rates.size() == sums.size() && i < sums.size(); ++i) rates[i]->recall(sums[i]);
}

std::vector<RewardRate*> rates_in(std::vector<Bandit>& all) {
  std::vector<RewardRate*> rates;
  for (Bandit& bandit : all) bandit.list_rates(rates);
  return rates;
}

}  // namespace

std::vector<RewardRate*> Feedback::OpState::rates() {
  std::vector<RewardRate*> all = {&reward_rate, &waste};
  for (Lane& each : lanes) each.kinds.list_rates(all);
  for (RewardRate& each : waste_by_dtype) all.push_back(&each);
  return all;
}

SearchMemory Feedback::memory() const {
  const std::lock_guard lock(mutex_);
  std::vector<Bandit> mutators = mutators_;
  SearchMemory memory{coverage_.lists(), {}, sums_of(rates_in(mutators))};
  for (auto [op, state] : ops_) {
    OpMemory& own = memory.ops[op->name];
    own.rates = sums_of(state.rates());
    for (const Length length : {Length::kShort, Length::kLong}) {
      for (const Corpus* corpus : {&state.lane(length).coverage_seeds, &state.lane(length).error_seeds}) {
        for (const auto& entry : corpus->cases()) {
          const Binding& binding = *entry->binding;
          own.cases.push_back({*entry, length, binding.api, binding.form, binding.namesakes_before});
          own.cases.back().entry.binding = nullptr;
        }
      }
    }
  }
  return memory;
}

void Feedback::recall(const SearchMemory& memory, const std::vector<const Binding*>& bindings) {
  const std::lock_guard lock(mutex_);
  coverage_.add(memory.features);
  recall_sums(rates_in(mutators_), memory.mutators);
  std::map<const Op*, std::vector<const Binding*>> by_op;
  for (const Binding* binding : bindings) by_op[binding->op].push_back(binding);
  for (const auto& [op, own] : by_op) {
    const auto remembered = memory.ops.find(op->name);
    if (remembered == memory.ops.end()) continue;
    OpState& state = ops_[op];
    recall_sums(state.rates(), remembered->second.rates);
    sum_rate(*op, state);
    for (const RememberedCase& each : remembered->second.cases) {
      const auto binding = std::ranges::find_if(own, [&](const Binding* other) {
        return other->api == each.api && other->form == each.form &&
               other->namesakes_before == each.namesakes_before;
      });
      if (binding == own.end()) continue;
      CorpusEntry entry = each.entry;
      entry.binding = *binding;
      Lane& lane = state.lane(each.length);
      seed_bytes_ += entry.bucket ? 0 : std::ssize(*entry.packed_parent);
      (entry.bucket ? lane.error_seeds : lane.coverage_seeds).keep(std::move(entry));
    }
  }
}

}  // namespace ulpfuzz
