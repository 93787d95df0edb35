// Cases of one op that are worth mutating. One whose mutants bring nothing is picked ever more rarely,
// and is the first to make room.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/generate/packed_parent.h"

namespace ulpfuzz {

struct CorpusEntry {
  // Never null.
  std::shared_ptr<const std::string> packed_parent;
  const Binding* binding = nullptr;
  // A case that is in the corpus for its error has a bucket, and the ratio of that error to its bound.
  std::optional<int> bucket;
  double ratio = 0;
  // Grows with each mutant that brings nothing.
  double staleness = 0;
  // Only a case that reached new code has any.
  std::int64_t untried_neighbours = 0;

  [[nodiscard]] Parent parent() const { return unpacked_parent(*packed_parent); }
};

class Corpus {
 public:
  static constexpr std::size_t kCapacity = 64;

  // A case with a bucket takes the place of that bucket's last one.
  void keep(CorpusEntry entry);
  // Null where the bucket has no case.
  [[nodiscard]] const CorpusEntry* best_in(int bucket) const;
  // Null where there is none. The case lives on if it is dropped meanwhile.
  std::shared_ptr<CorpusEntry> pick(Random& random) const;
  // Returns the newest case with untried neighbours, which is the likeliest to lie deepest, or null.
  [[nodiscard]] std::shared_ptr<CorpusEntry> frontier() const;

  [[nodiscard]] const std::vector<std::shared_ptr<CorpusEntry>>& cases() const { return cases_; }
  [[nodiscard]] std::size_t size() const { return cases_.size(); }

 private:
  friend std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes);

  // From the oldest.
  std::vector<std::shared_ptr<CorpusEntry>> cases_;
};

// Drops the cases of lowest priority, but never a corpus's newest few, until the rest take `most_bytes`.
// Returns what they take. The order of `corpora` makes no difference.
std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes);

}  // namespace ulpfuzz
