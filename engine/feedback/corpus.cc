#include "engine/feedback/corpus.h"

#include <algorithm>
#include <unordered_set>

namespace ulpfuzz {
namespace {

// This many useless mutants, about one for each choice of a typical op, halve a case's priority.
constexpr double kHalvingStaleness = 16;

double priority_of(const CorpusEntry& entry) {
  return (entry.bucket ? entry.ratio : 1) / (1 + entry.staleness / kHalvingStaleness);
}

}  // namespace

void Corpus::keep(CorpusEntry entry) {
  auto place = std::find_if(cases_.begin(), cases_.end(),
                            [&](const auto& each) { return entry.bucket && each->bucket == entry.bucket; });
  if (place == cases_.end() && cases_.size() == kCapacity) {
    place = std::min_element(cases_.begin(), cases_.end(),
                             [](const auto& a, const auto& b) { return priority_of(*a) < priority_of(*b); });
  }
  if (place != cases_.end()) cases_.erase(place);
  cases_.push_back(std::make_shared<CorpusEntry>(std::move(entry)));
}

std::shared_ptr<CorpusEntry> Corpus::frontier() const {
  const auto found = std::find_if(cases_.rbegin(), cases_.rend(),
                                  [](const auto& each) { return each->untried_neighbours > 0; });
  return found == cases_.rend() ? nullptr : *found;
}

const CorpusEntry* Corpus::best_in(int bucket) const {
  const auto found =
      std::find_if(cases_.begin(), cases_.end(), [&](const auto& each) { return each->bucket == bucket; });
  return found == cases_.end() ? nullptr : found->get();
}

std::shared_ptr<CorpusEntry> Corpus::pick(Random& random) const {
  if (cases_.empty()) return nullptr;
  std::vector<double> weights;
  weights.reserve(cases_.size());
  // The priority is squared, so that one new case outweighs a corpus of stale ones.
  for (const auto& each : cases_) weights.push_back(priority_of(*each) * priority_of(*each));
  return cases_[random.weighted(weights)];
}

std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes) {
  constexpr std::size_t kSpared = 2;
  // Many cases have equal priority, and a hash of their bytes breaks the tie.
  const auto worth = [](const CorpusEntry& entry) {
    return std::pair(priority_of(entry), std::hash<std::string>{}(*entry.packed_parent));
  };
  std::vector<std::pair<std::pair<double, std::size_t>, const CorpusEntry*>> candidates;
  std::int64_t bytes = 0;
  for (const Corpus* corpus : corpora) {
    for (std::size_t i = 0; i < corpus->size(); ++i) {
      const CorpusEntry& entry = *corpus->cases_[i];
      bytes += std::ssize(*entry.packed_parent);
      if (i + kSpared < corpus->size()) candidates.emplace_back(worth(entry), &entry);
    }
  }
  std::ranges::sort(candidates);
  std::unordered_set<const CorpusEntry*> dropped;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    // Identical cases are dropped together, since only their addresses tell them apart.
    if (bytes <= most_bytes && (i == 0 || candidates[i].first != candidates[i - 1].first)) break;
    bytes -= std::ssize(*candidates[i].second->packed_parent);
    dropped.insert(candidates[i].second);
  }
  for (Corpus* corpus : corpora)
    std::erase_if(corpus->cases_, [&](const auto& each) { return dropped.contains(each.get()); });
  return bytes;
}

}  // namespace ulpfuzz
