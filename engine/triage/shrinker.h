// Makes a failing trial small and ordinary by editing its choices and drawing again. It knows
// nothing of ops or processes: only whether a candidate still fails.
#pragma once

#include <functional>
#include <optional>

#include "engine/generate/trial.h"

namespace ulpfuzz {

// The failing element if the trial still fails in the same way; an empty index for a fault with no element.
using StillFails = std::function<std::optional<Index>(const Trial&)>;

class Shrinker {
 public:
  Shrinker(const Generator& generator, Trial start, Index focus, StillFails still_fails)
      : generator_(generator),
        best_(std::move(start)),
        focus_(std::move(focus)),
        still_fails_(std::move(still_fails)) {}

  // `spellings` are the op's bindings that may be used. If `still_fails` throws, `best` keeps the progress.
  void run(const std::vector<const Binding*>& spellings);

  [[nodiscard]] const Trial& best() const { return best_; }
  [[nodiscard]] const Choices& choices() const { return best_.drawn.choices; }
  [[nodiscard]] const Index& focus() const { return focus_; }

  // Adopts the edit if it gives another trial that still fails.
  bool attempt(const Choices& edited) { return attempt(edited, best_.binding()); }
  bool attempt(const Choices& edited, const Binding& binding);

 private:
  const Generator& generator_;
  Trial best_;
  Index focus_;
  StillFails still_fails_;
  int adopted_ = 0;
};

// The passes. Each adopts only edits that are simpler by its own measure.
void shrink_repeats(Shrinker& shrinker);
void shrink_options(Shrinker& shrinker);
void shrink_dtypes(Shrinker& shrinker);
void shrink_shapes(Shrinker& shrinker);
// Fills tensors with the values at the failing element, after which any size keeps them.
void spread_focus(Shrinker& shrinker);
void shrink_data(Shrinker& shrinker);

// Not a pass of `run`: tries scaled and shifted values and longer axes until one edit is adopted,
// for a predicate that asks for a larger error.
bool amplify(Shrinker& shrinker);

// The choices with every dtype set to `dtype`, in each way of carrying the values over: as they are,
// and to the same place in the other dtype's range; at the same length, and filling as many vectors.
std::vector<Choices> retyped(const Choices& choices, DType dtype);
// The first of those, with each value scaled by up to 8 either way: the half types are three bits apart.
Choices retyped_nearby(const Choices& choices, DType dtype, Random& random);

}  // namespace ulpfuzz
