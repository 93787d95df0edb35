// Mutators of corpus entries. Each changes the choices and draws again, so a mutant is as
// valid as a fresh case.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "engine/generate/generator.h"

namespace ulpfuzz {

enum class Mutator : std::uint8_t {
  kRedraw,    // One option, size, axis or scalar.
  kNudge,     // One of them, to a neighbour.
  kResize,    // One size, to around a vector's width or a multiple of itself.
  kRetype,    // One dtype.
  kRelayout,  // One tensor's layout.
  kSplice,    // Some choices and tensors, from another case of the op.
  kResample,  // One tensor's values.
  kPoke,      // A few elements, to hostile values.
  kScale,     // One tensor, by a factor or an offset.
  kJitter,    // Every element, by a little.
  kZoom,      // Every element, to near the one that mattered.
};
inline constexpr std::array<std::string_view, 11> kMutatorNames = {
    "redraw", "nudge", "resize", "retype", "relayout", "splice", "refill", "poke", "scale", "jitter", "zoom"};

struct Parent {
  // A long, varied tensor has only its recipe here, which keeps a corpus small.
  Choices choices;
  // For each input tensor, its value under the output element that mattered.
  std::map<std::string, Number> focus;
};

Parent parent_of(const Case& drawn, const Index& focus);

// Empty where the mutator finds nothing to edit, or the mutant does not fit the generator's limits.
std::optional<Case> mutate(const Generator& generator, const Op& op, Mutator mutator, const Parent& parent,
                           const Parent& other, Random& random);

// A neighbour differs in one choice. Trying each in turn passes a test for one exact value far sooner
// than chance does. `which` is below the count.
std::int64_t neighbour_count(const Parent& parent);
std::optional<Case> neighbour(const Generator& generator, const Op& op, const Parent& parent,
                              std::int64_t which, Random& random);

}  // namespace ulpfuzz
