#include "engine/search/corpus.h"

#include <algorithm>
#include <unordered_set>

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

std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes) {
  constexpr std::size_t kSpared = 2;
  // Many are worn alike, and their bytes decide among those.
  const auto worth = [](const Kept& kept) {
    return std::pair(promise_of(kept), std::hash<std::string>{}(*kept.packed_parent));
  };
  std::vector<std::pair<std::pair<double, std::size_t>, const Kept*>> candidates;
  std::int64_t bytes = 0;
  for (const Corpus* corpus : corpora) {
    for (std::size_t i = 0; i < corpus->size(); ++i) {
      const Kept& kept = *corpus->cases_[i];
      bytes += std::ssize(*kept.packed_parent);
      if (i + kSpared < corpus->size()) candidates.emplace_back(worth(kept), &kept);
    }
  }
  std::ranges::sort(candidates);
  std::unordered_set<const Kept*> dropped;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    // Cases that are just alike go together, since only their addresses tell them apart.
    if (bytes <= most_bytes && (i == 0 || candidates[i].first != candidates[i - 1].first)) break;
    bytes -= std::ssize(*candidates[i].second->packed_parent);
    dropped.insert(candidates[i].second);
  }
  for (Corpus* corpus : corpora)
    std::erase_if(corpus->cases_, [&](const auto& each) { return dropped.contains(each.get()); });
  return bytes;
}

}  // namespace ulpfuzz
