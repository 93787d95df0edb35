// The guide's state, to and from a SearchMemory.
#include <algorithm>

#include "engine/search/guide.h"

namespace ulpfuzz {
namespace {

std::vector<Yield::Sums> sums_of(const std::vector<Yield*>& yields) {
  std::vector<Yield::Sums> sums(yields.size());
  std::ranges::transform(yields, sums.begin(), &Yield::sums);
  return sums;
}

// A release with other mutators or dtypes starts these anew, and has them again within seconds.
void recall_sums(const std::vector<Yield*>& yields, const std::vector<Yield::Sums>& sums) {
  for (std::size_t i = 0; yields.size() == sums.size() && i < sums.size(); ++i) yields[i]->recall(sums[i]);
}

std::vector<Yield*> yields_in(std::vector<Odds>& all) {
  std::vector<Yield*> yields;
  for (Odds& odds : all) odds.list_yields(yields);
  return yields;
}

}  // namespace

std::vector<Yield*> Guide::OpState::yields() {
  std::vector<Yield*> all = {&yield, &waste};
  for (Lane& each : lanes) each.sources.list_yields(all);
  for (Yield& each : waste_by_dtype) all.push_back(&each);
  return all;
}

SearchMemory Guide::memory() const {
  const std::lock_guard lock(mutex_);
  std::vector<Odds> mutators = mutators_;
  SearchMemory memory{coverage_.lists(), {}, sums_of(yields_in(mutators))};
  for (auto [op, state] : ops_) {
    OpMemory& own = memory.ops[op->name];
    own.yields = sums_of(state.yields());
    for (const Length length : {Length::kShort, Length::kLong}) {
      for (const Corpus* corpus : {&state.lane(length).novelties, &state.lane(length).peaks}) {
        for (const auto& kept : corpus->cases()) {
          const Binding& binding = *kept->binding;
          own.cases.push_back({*kept, length, binding.api, binding.form, binding.namesakes_before});
          own.cases.back().kept.binding = nullptr;
        }
      }
    }
  }
  return memory;
}

void Guide::recall(const SearchMemory& memory, const std::vector<const Binding*>& bindings) {
  const std::lock_guard lock(mutex_);
  coverage_.add(memory.features);
  recall_sums(yields_in(mutators_), memory.mutators);
  std::map<const Op*, std::vector<const Binding*>> spellings;
  for (const Binding* binding : bindings) spellings[binding->op].push_back(binding);
  for (const auto& [op, own] : spellings) {
    const auto remembered = memory.ops.find(op->name);
    if (remembered == memory.ops.end()) continue;
    OpState& state = ops_[op];
    recall_sums(state.yields(), remembered->second.yields);
    sum_rate(*op, state);
    for (const RememberedCase& each : remembered->second.cases) {
      const auto binding = std::ranges::find_if(own, [&](const Binding* other) {
        return other->api == each.api && other->form == each.form &&
               other->namesakes_before == each.namesakes_before;
      });
      if (binding == own.end()) continue;
      Kept kept = each.kept;
      kept.binding = *binding;
      Lane& lane = state.lane(each.length);
      novelty_bytes_ += kept.niche ? 0 : std::ssize(*kept.packed_parent);
      (kept.niche ? lane.peaks : lane.novelties).keep(std::move(kept));
    }
  }
}

}  // namespace ulpfuzz
