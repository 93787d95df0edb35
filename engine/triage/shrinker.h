// Makes a failing test case small and ordinary by editing its choices and drawing again. It knows
// nothing of ops or processes: only whether a candidate still fails.
#pragma once

#include <functional>
#include <optional>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// If the case still fails in the same way, returns the failing element, or an empty index if there is none.
using StillFails = std::function<std::optional<Index>(const TestCase&)>;

class Shrinker {
 public:
  Shrinker(const Generator& generator, TestCase start, Index focus, StillFails still_fails)
      : generator_(generator),
        best_(std::move(start)),
        focus_(std::move(focus)),
        still_fails_(std::move(still_fails)) {}

  // The case may move to any of `bindings`. If `still_fails` throws, `best` keeps the progress so far.
  void run(const std::vector<const Binding*>& bindings);

  [[nodiscard]] const TestCase& best() const { return best_; }
  [[nodiscard]] const Choices& choices() const { return best_.drawn.choices; }
  [[nodiscard]] const Index& focus() const { return focus_; }

  // Adopts the edit if it gives another test case that still fails.
  bool attempt(const Choices& edited) { return attempt(edited, best_.binding()); }
  bool attempt(const Choices& edited, const Binding& binding);

 private:
  const Generator& generator_;
  TestCase best_;
  Index focus_;
  StillFails still_fails_;
  int adopted_ = 0;
};

// These are the passes of `run`. Each adopts only edits that are simpler by its own measure.
void shrink_repeats(Shrinker& shrinker);
void shrink_options(Shrinker& shrinker);
void shrink_dtypes(Shrinker& shrinker);
void shrink_shapes(Shrinker& shrinker);
// Fills each tensor with its value at the failing element, so that the value survives any change of size.
void spread_focus(Shrinker& shrinker);
void shrink_data(Shrinker& shrinker);

// Tries scaled and shifted values and longer axes until one edit is adopted. This is not a pass of `run`, and
// the shrinker's predicate should ask for a larger error.
bool amplify(Shrinker& shrinker);

// Returns variants of the choices with every dtype set to `dtype`. Values either stay as they are or move to
// the same place in the new range, and the longest size either stays or grows to fill as many vectors.
std::vector<Choices> retyped(const Choices& choices, DType dtype);
// Retypes the choices and scales each value by up to 8 either way, as the half types are three bits apart.
Choices retyped_nearby(const Choices& choices, DType dtype, Random& random);

}  // namespace ulpfuzz
