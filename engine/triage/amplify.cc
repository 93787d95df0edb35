// These edits turn a slight error into an obvious one.
#include <array>

#include "engine/triage/shrinker.h"

namespace ulpfuzz {
namespace {

// A move maps x to x * factor + offset. The unit of the offset is the magnitude of the first element.
struct Move {
  Extended factor = 1;
  Extended offset = 0;
};

constexpr std::array<Move, 10> kMoves = {
    {{2}, {0.5}, {10}, {0.1}, {1.25}, {0.8}, {1000}, {0.001}, {1, 10}, {1, 100}}};

SharedTensor moved(const Tensor& tensor, Move move) {
  const Extended shift = move.offset * magnitude(tensor.at(0));
  Tensor result = filled(tensor.dtype, is_uniform(tensor) ? Shape{} : tensor.shape, {});
  for (std::int64_t i = 0; i < result.count(); ++i)
    result.set(i, {tensor.at(i).re * move.factor + shift, tensor.at(i).im * move.factor});
  return std::make_shared<const Tensor>(std::move(result));
}

bool amplify_values(Shrinker& shrinker) {
  const Choices start = shrinker.choices();
  for (const Move move : kMoves) {
    for (const auto& [name, literal] : start.data) {
      if (!is_inexact(literal->dtype) || literal->count() == 0) continue;
      Choices edited = start;
      edited.data[name] = moved(*literal, move);
      if (shrinker.attempt(edited)) return true;
    }
  }
  return false;
}

bool amplify_sizes(Shrinker& shrinker) {
  // Longer tensors make the next round of shrinking, and the reproducer, costly.
  constexpr std::int64_t kMostAmplified = 16384;
  const Choices start = shrinker.choices();
  for (const std::int64_t factor : {4, 64, 1024}) {
    if (factor * shrinker.best().drawn.elements() > kMostAmplified) break;
    for (const auto& [name, choice] : start.values) {
      if (choice.role != Choice::Role::kSize) continue;
      Choices edited = start;
      edited.values[name].value *= factor;
      if (shrinker.attempt(edited)) return true;
    }
  }
  return false;
}

}  // namespace

bool amplify(Shrinker& shrinker) { return amplify_values(shrinker) || amplify_sizes(shrinker); }

}  // namespace ulpfuzz
