// Screening judges every element of a result in tiles of doubles, by its tight bound and by the baseline
// test. Only the elements that it leaves in doubt need the scalar steps.
#pragma once

#include "core/cases/test_case.h"
#include "oracles/policy.h"
#include "oracles/tiles/scan.h"

namespace ulpfuzz {

// A formula with less work than this is faster in scalar steps, and its sums are too short for their bounds
// to hide anything.
inline constexpr Extended kLeastScreenedWork = 3000;

struct ScreeningRequest {
  const TestCase& test;
  const Output& output;
  const Tensor& observed;
  const Profile& profile;
  const Policy& policy;
  // The result of the user's own reference, or null.
  const Tensor* control = nullptr;
  // The errors of equal terms all lean one way in any order, so they do come near their bound.
  bool has_constant_inputs = false;
};

// Returns nothing if the formula is complex, has an integer that a double cannot hold, or is too costly.
std::optional<tiles::Scan> screen_result(const ScreeningRequest& request);

// Computes one element in tiles, for a formula in which it depends on too many others for the scalar steps.
// Adds to `cost`. Returns nothing where `screen_result` would.
std::optional<Bounded<Extended>> element_by_tiles(const TestCase& test, NodeId root, const Index& index,
                                                  const Profile& profile, double& cost);

// Returns the narrow dtype with the fewest digits among the steps' results.
std::optional<DType> narrowest_of(const TestCase& test, const Profile& profile);

}  // namespace ulpfuzz
