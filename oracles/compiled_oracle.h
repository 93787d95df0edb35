// Decides whether a compiled call did what its Python does uncompiled. docs/compilers.md has the rules.
#pragma once

#include "core/program/comparison.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// From the best to the worst.
enum class Agreement : std::uint8_t { kIdentical, kWithinRounding, kSuspect, kRefused, kUndecided, kFails };

// The reference that decided: the same Python in float64, or only its uncompiled result.
enum class Rung : std::uint8_t { kShadow, kPeer };

struct CompiledElement {
  Index index;
  DType dtype = DType::kFloat32;
  Number observed;
  Number eager;
  // The shadow's value, or without one the eager value.
  Number expected;
  Extended error = 0;
  Extended allowed = 0;
};

// It is about the worst of the call's leaves.
struct CompiledVerdict {
  Agreement agreement = Agreement::kIdentical;
  Symptom symptom = Symptom::kValue;
  // What the call does, such as "gives 3.0 for 2.0 at result[1]", or why it is undecided.
  std::string text;
  std::string place;
  bool is_of_gradient = false;
  Rung rung = Rung::kPeer;
  std::optional<CompiledElement> element;
  // For a wrong alias: the place that this one shares memory with, on one side only.
  std::string other_place;
  // For an exception or a crash: text that is equal for one fault in any program.
  std::string site;
  // Some tensor has under one digit in the uncompiled call too, so only a gross fault would show in it.
  bool is_blunt = false;

  [[nodiscard]] bool fails() const { return agreement == Agreement::kFails; }
  [[nodiscard]] bool is_decided() const { return agreement <= Agreement::kSuspect || fails(); }
};

// This function is pure.
CompiledVerdict judge(const Comparison& comparison);

}  // namespace ulpfuzz
