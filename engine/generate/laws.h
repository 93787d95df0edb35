// A law's two sides for one case, as formulas and as calls.
#pragma once

#include <optional>

#include "engine/generate/trial.h"

namespace ulpfuzz {

struct LawSides {
  // Its output is the left side, and its twin the right.
  Formula formula;
  Call call;
  Slot left;
  Slot right;
};

// Empty where an op of the law does not take the case's dtype or has no binding, or the sides differ in form.
std::optional<LawSides> lower_law(const Trial& trial, const Law& law, const Catalog& catalog);

}  // namespace ulpfuzz
