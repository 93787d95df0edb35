// A tensor's values, from its literal if the choices hold one, and else from a recipe. A recipe is
// hashed by coordinate, so cropping a tensor keeps the values that remain.
#pragma once

#include <optional>
#include <string>

#include "core/cases/choices.h"
#include "engine/generate/values.h"

namespace ulpfuzz {

struct FillRequest {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  std::vector<Constraint> constraints;
  // What the values are stored as: `dtype`, or for a Python scalar the widest of its kind.
  DType stored = DType::kFloat32;
  Strides strides;
};

// The settings that one case's tensors share. Independent draws would almost never make all of them tame, all
// exact or all extreme.
struct Swarm {
  std::optional<Family> shared;
  bool is_hostile = false;
  double constant_chance = 0;
};

// A larger tensor repeats every kLongPeriod elements, so that its reproducer and its saved case stay small.
// It is constant if it is complex, since the reference could not judge it otherwise.
inline constexpr std::int64_t kLargestUnrepeated = 140'000;

Swarm draw_swarm(Random& random, std::int64_t elements);
Tensor fill(const FillRequest& request, const Swarm& swarm, Chooser& chooser);

}  // namespace ulpfuzz
