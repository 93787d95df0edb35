#include "engine/triage/shrinker.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

bool same_choices(const Choices& a, const Choices& b) {
  const auto is_recipe = [](const auto& entry) { return entry.second.role == Choice::Role::kRecipe; };
  auto values = a.values;
  values.erase_if(is_recipe);
  return values == b.values && std::ranges::equal(a.data, b.data, [](const auto& x, const auto& y) {
           return x.first == y.first && *x.second == *y.second;
         });
}

}  // namespace

bool Shrinker::attempt(const Choices& edited, const Binding& binding) {
  std::optional<TestCase> candidate = replay_case(generator_, binding, edited);
  if (!candidate || (&binding == &best_.binding() && same_choices(choices(), candidate->drawn.choices)))
    return false;
  std::optional<Index> focus = still_fails_(*candidate);
  if (!focus) return false;
  best_ = std::move(*candidate);
  focus_ = std::move(*focus);
  ++adopted_;
  return true;
}

void Shrinker::run(const std::vector<const Binding*>& bindings) {
  // One pass can undo another's work, as when a dtype changes the values, so the rounds are counted.
  constexpr int kMostRounds = 5;
  std::vector<const Binding*> plainest = bindings;
  std::ranges::stable_sort(plainest, {}, &Binding::form);
  for (int round = 0, before = -1; round < kMostRounds && before != adopted_; ++round) {
    before = adopted_;
    // This pass comes first, since every attempt costs seconds until the repeats are fewer.
    shrink_repeats(*this);
    spread_focus(*this);
    for (const Binding* binding : plainest) {
      if (binding == &best_.binding() || attempt(choices(), *binding)) break;
    }
    shrink_options(*this);
    shrink_shapes(*this);
    shrink_dtypes(*this);
    shrink_data(*this);
  }
}

}  // namespace ulpfuzz
