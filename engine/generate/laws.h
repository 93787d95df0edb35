// A law's two sides for one case, as formulas and as steps.
#pragma once

#include <optional>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

struct LawSides {
  // Its output is the left side, and its twin the right.
  Formula formula;
  Program program;
  Slot left;
  Slot right;
};

// Empty where an op of the law does not take the case's dtype or has no binding, or the sides differ in form.
std::optional<LawSides> lower_law(const TestCase& test, const Law& law, const Catalog& catalog);

}  // namespace ulpfuzz
