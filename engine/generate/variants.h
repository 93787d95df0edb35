// Makes cases that keep one side of another case: its structure, with hostile values, layouts or gradients;
// or its trigger, on another op.
#pragma once

#include <set>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// Lowers the sizes that are not `pinned`, since a long axis gains nothing from many copies of itself.
void lower_other_sizes(Choices& choices, const std::set<std::string>& pinned);

// What a hostile variant changes. Each keeps the dtypes and the options.
enum class Hostility : std::uint8_t {
  kValues,
  kLayouts,
  kDerivative,
  // One long axis of a moderate constant, on which a sum in a half type stalls or overflows.
  kLongSum,
};

// A case's choices without its tensors' values, and the names of those tensors.
struct Structure {
  Choices choices;
  std::vector<std::string> tensors;
};

Structure structure_of(const Case& drawn);
// Empty where the structure has no such variant.
std::optional<TestCase> hostile_variant(const Generator& generator, const Binding& binding,
                                        Structure structure, Hostility hostility, Random& random);

// What a shrunk case needs to fail, in terms that any op has. Whatever the case has at its simplest is left
// out.
struct TriggerClass {
  std::optional<DType> dtype;
  // This is set for a call in place or with `out=`.
  std::optional<CallVariant> form;
  bool has_input_layout = false;
  bool has_out_layout = false;
  bool has_seed_layout = false;
  bool is_long = false;
  bool is_empty = false;
  bool has_large_values = false;
  // The modes of the derivatives, and the relation.
  std::map<std::string, std::int64_t> plan;

  auto operator<=>(const TriggerClass&) const = default;
};

TriggerClass trigger_class_of(const TestCase& shrunk);

// Draws a case of one of `bindings`, which share an op, that has the trigger of `shrunk`. With `is_literal`,
// it also takes the choices that have the same name, and the values of the inputs in their order. Empty where
// this draw does not fit.
std::optional<TestCase> with_trigger_of(const TestCase& shrunk, bool is_literal, const Generator& generator,
                                        const std::vector<const Binding*>& bindings, Random& random);

}  // namespace ulpfuzz
