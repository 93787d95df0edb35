#include "engine/search/corpus.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// About one mutant for each choice of a typical op halves a case's odds.
constexpr double kHalvingWear = 16;

double promise_of(const Kept& kept) { return (kept.niche ? kept.ratio : 1) / (1 + kept.wear / kHalvingWear); }

}  // namespace

void Corpus::keep(Kept kept) {
  auto place = std::find_if(cases_.begin(), cases_.end(),
                            [&](const auto& each) { return kept.niche && each->niche == kept.niche; });
  if (place == cases_.end() && cases_.size() == kCapacity) {
    place = std::min_element(cases_.begin(), cases_.end(),
                             [](const auto& a, const auto& b) { return promise_of(*a) < promise_of(*b); });
  }
  if (place != cases_.end()) cases_.erase(place);
  cases_.push_back(std::make_shared<Kept>(std::move(kept)));
}

std::shared_ptr<Kept> Corpus::frontier() const {
  const auto found = std::find_if(cases_.rbegin(), cases_.rend(),
                                  [](const auto& each) { return each->untried_neighbours > 0; });
  return found == cases_.rend() ? nullptr : *found;
}

const Kept* Corpus::best_in(int niche) const {
  const auto found =
      std::find_if(cases_.begin(), cases_.end(), [&](const auto& each) { return each->niche == niche; });
  return found == cases_.end() ? nullptr : found->get();
}

std::shared_ptr<Kept> Corpus::pick(Random& random) const {
  if (cases_.empty()) return nullptr;
  std::vector<double> weights;
  weights.reserve(cases_.size());
  // Squared, so that one new case outweighs a corpus of worn ones.
  for (const auto& each : cases_) weights.push_back(promise_of(*each) * promise_of(*each));
  return cases_[random.weighted(weights)];
}

}  // namespace ulpfuzz
