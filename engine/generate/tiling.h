// The large tier. A small case is repeated on the device along an axis that its op does not work along, and
// rows picked from the huge result must be the small case's own. So the reference, the oracles and the
// shrinker see only the small case.
#pragma once

#include <optional>
#include <string_view>

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// A choice named this and then a size's name holds how many times that size is repeated.
inline constexpr std::string_view kRepeatsPrefix = "repeats of ";
// The most blocks that a CUDA grid has in y or z, and what 16 bits count to.
inline constexpr std::int64_t kLongestGridAxis = 65535;

// The axes that grow with the choice `size`. Empty unless every step of the formula treats their rows apart.
std::optional<Tiling> find_tiling(const Generator& generator, const Op& op, const Choices& choices,
                                  const std::string& size);

// Moves the case into the large tier if `choices` repeat one of its sizes. Returns false if that size cannot
// be repeated.
bool add_repeats(Case& drawn, const Choices& choices, const Generator& generator);

// Wraps the one step of a case of the large tier in steps that repeat the inputs and pick rows of the
// results. Returns false for a call that writes to an operand. Leaves any other case alone.
bool apply_tiling(TestCase& test, const Dialect& dialect);

// Past 65,535 rows, or if `is_huge` past 2^31 or 2^32 elements. Empty where this draw does not fit; another
// may.
std::optional<TestCase> draw_large_case(const Generator& generator, const Binding& binding, bool is_huge,
                                        Random& random);

}  // namespace ulpfuzz
