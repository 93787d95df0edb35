#include "engine/learn/sizes.h"

#include <algorithm>

#include "engine/learn/repair.h"

namespace ulpfuzz {
namespace {

// Past every vector width. Nothing says how an unknown API's time and memory grow, so it goes no further.
constexpr std::int64_t kLargestLearned = 140;
// A size that can grow by this much is taken to be free.
constexpr std::int64_t kFarStep = 11;
constexpr std::size_t kMostPairs = 5;

// What is added to each site.
using Move = std::vector<std::int64_t>;

class SizeLearner {
 public:
  SizeLearner(Sketch& sketch, Lab& lab) : sketch_(sketch), lab_(lab) {}

  void run() {
    // Sites that join a variable leave the list, so `next` passes only over those that cannot change.
    for (std::size_t next = 0; next < (sites_ = sites_of(sketch_)).size_count;) {
      const std::int64_t size = value_at(next);
      std::optional<Move> move = find_move(next, 1);
      if (!move && size > 1) move = find_move(next, size);
      if (!move) {
        ++next;
        continue;
      }
      add_variable(next, *move);
      next = std::count(move->begin(), move->begin() + std::int64_t(next), 0);
    }
  }

 private:
  [[nodiscard]] std::int64_t value_at(std::size_t site) const {
    return sites_.terms[site]->constant.integer();
  }

  [[nodiscard]] Sketch moved(const Move& move) const {
    Sketch edited = sketch_;
    const Sites sites = sites_of(edited);
    for (std::size_t i = 0; i < move.size(); ++i) sites.terms[i]->constant = {value_at(i) + move[i]};
    return edited;
  }

  std::optional<Move> find_move(std::size_t site, std::int64_t step) {
    const std::int64_t size = value_at(site);
    Move alone(sites_.terms.size());
    alone[site] = step;
    const Outcome outcome = lab_.run(moved(alone));
    if (outcome) return alone;
    // Pairs first, since leaving one out of a larger group cannot part two pairs.
    for (std::size_t i = site + 1, tried = 0; i < sites_.size_count && tried < kMostPairs; ++i) {
      if (value_at(i) != size) continue;
      Move pair = alone;
      pair[i] = step;
      ++tried;
      if (lab_.run(moved(pair))) return pair;
    }
    Move last = alone;
    // Equal sizes, then equal integers too, then their multiples, which may come earlier.
    for (int reach = 0; reach < 3; ++reach) {
      Move together = alone;
      for (std::size_t i = reach == 2 ? 0 : site; i < (reach == 0 ? sites_.size_count : together.size());
           ++i) {
        const bool is_multiple = reach == 2 && size > 1 && value_at(i) > 0 && value_at(i) % size == 0;
        if (value_at(i) == size || is_multiple) together[i] = step * value_at(i) / size;
      }
      if (together != std::exchange(last, together) && lab_.run(moved(together)))
        return least_of(together, site);
    }
    for (Sketch& suggestion : suggested_by(outcome.message, moved(alone), site)) {
      const Sites sites = sites_of(suggestion);
      Move move;
      for (std::size_t i = 0; i < sites.terms.size(); ++i)
        move.push_back(sites.terms[i]->constant.integer() - value_at(i));
      const bool grows = std::ranges::min(move) >= 0 &&
                         std::count(move.begin(), move.begin() + site, 0) == std::int64_t(site);
      if (grows && lab_.run(suggestion)) return move;
    }
    return std::nullopt;
  }

  Move least_of(Move move, std::size_t site) {
    for (std::size_t i = move.size(); i-- > 0;) {
      if (i == site || move[i] == 0 || std::ranges::count(move, 0) + 2 == std::ssize(move)) continue;
      const std::int64_t step = std::exchange(move[i], 0);
      if (!lab_.run(moved(move))) move[i] = step;
    }
    return move;
  }

  void add_variable(std::size_t site, const Move& move) {
    const std::int64_t start = value_at(site) / move[site];
    const int index = static_cast<int>(sketch_.variables.size());
    for (std::size_t i = 0; i < move.size(); ++i) {
      if (move[i] != 0) *sites_.terms[i] = {{value_at(i) - move[i] * start}, index, move[i]};
    }
    Variable& variable =
        sketch_.variables.emplace_back(Variable{{{start}, {start + 1}}, Range{start, start + 1}});
    Range range{start, start + 1};
    const auto accepts = [&](std::int64_t value) {
      Setting setting = sketch_.example();
      setting.variables[index] = {value};
      const bool is_accepted = bool(lab_.run(sketch_, setting));
      if (is_accepted) variable.options.push_back({value});
      return is_accepted;
    };
    for (std::int64_t low = 1; low < std::min<std::int64_t>(range.low, 4); ++low) {
      if (accepts(low)) range.low = low;
    }
    if (range.low == 1 && accepts(0)) range.low = 0;
    if (accepts(start + kFarStep))
      range.high = std::max(kLargestLearned / std::ranges::max(move), start + kFarStep);
    variable.sizes = range;
  }

  Sketch& sketch_;
  Lab& lab_;
  Sites sites_;
};

}  // namespace

void learn_sizes(Sketch& sketch, Lab& lab) { SizeLearner(sketch, lab).run(); }

void learn_batch(Sketch& sketch, Lab& lab) {
  const std::vector<SketchTensor*> tensors = sketch.tensors();
  std::size_t rank = 0;
  for (const SketchTensor* tensor : tensors) rank = std::max(rank, tensor->shape.size());
  if (tensors.empty() || rank > 3) return;
  Setting setting = sketch.example();
  for (const bool is_for_all : {true, false}) {
    for (SketchTensor* tensor : tensors) tensor->has_batch = is_for_all || tensor->shape.size() == rank;
    for (const Shape& batch : {Shape{7}, Shape{1, 2}}) {
      setting.batch = batch;
      if (!lab.run(sketch, setting)) break;
      sketch.batch_rank = std::ssize(batch);
    }
    if (sketch.batch_rank > 0) return;
  }
  for (SketchTensor* tensor : tensors) tensor->has_batch = false;
}

}  // namespace ulpfuzz
