// Fills the holes of one rule with variables, new sources and literals. docs/compilers.md lists the holes.
#pragma once

#include "core/cases/random.h"
#include "engine/programs/listing.h"
#include "engine/programs/rules.h"

namespace ulpfuzz::programs {

// What one program's sources share. Independent draws would almost never give two tensors that fit together.
struct Palette {
  std::vector<DType> dtypes;
  std::vector<std::int64_t> sizes;
  // Some values are extreme or not finite.
  bool is_hostile = false;
};

template <class Items>
const auto& pick(const Items& items, Random& random) {
  return *std::next(items.begin(), random.between(0, std::ssize(items) - 1));
}

// The listing's tensors so far, and what to draw more from.
struct Scope {
  Listing& listing;
  const Forms& forms;
  const Rules& rules;
  const Palette& palette;
  const std::string& dtype_prefix;
  Random& random;

  Variable add_tensor(DType dtype, Shape shape);
  Variable add_source(Source source);
};

// Returns the rule's lines with `lead` for its first tensor, and adds the sources that they need to the
// listing. Throws UserError for a hole that does not exist.
std::vector<Line> fill_rule(const Rule& rule, Variable lead, Scope& scope);

// Changes one literal in the line, so that a pattern almost matches.
void miss_narrowly(std::string& text, Random& random);

}  // namespace ulpfuzz::programs
