// Cases of one op that are worth mutating. One whose mutants bring nothing is picked ever more rarely,
// and is the first to make room.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/generate/packed_parent.h"

namespace ulpfuzz {

struct Kept {
  // Never null.
  std::shared_ptr<const std::string> packed_parent;
  const Binding* binding = nullptr;
  // For a case that is kept for its error: its niche, and its error over the bound.
  std::optional<int> niche;
  double ratio = 0;
  // Grows with each mutant that brings nothing.
  double wear = 0;
  // For a case that reached new code.
  std::int64_t untried_neighbours = 0;

  [[nodiscard]] Parent parent() const { return unpacked_parent(*packed_parent); }
};

class Corpus {
 public:
  static constexpr std::size_t kCapacity = 64;

  // A case with a niche takes the place of that niche's last one.
  void keep(Kept kept);
  // Null where the niche has no case.
  [[nodiscard]] const Kept* best_in(int niche) const;
  // Null where there is none. The case lives on if it is dropped meanwhile.
  std::shared_ptr<Kept> pick(Random& random) const;
  // The newest case with untried neighbours, since it is the likeliest to lie deepest. Or null.
  [[nodiscard]] std::shared_ptr<Kept> frontier() const;

  [[nodiscard]] const std::vector<std::shared_ptr<Kept>>& cases() const { return cases_; }
  [[nodiscard]] std::size_t size() const { return cases_.size(); }

 private:
  friend std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes);

  // From the oldest.
  std::vector<std::shared_ptr<Kept>> cases_;
};

// Drops the least promising cases of all, but never a corpus's newest few, until the rest take `most_bytes`.
// Returns what they take. The order of `corpora` makes no difference.
std::int64_t trim(const std::vector<Corpus*>& corpora, std::int64_t most_bytes);

}  // namespace ulpfuzz
