// A relation is a second way to a case's result, its twin, which the same call computes beside the first.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/spec/op.h"

namespace ulpfuzz {

enum class Relation : std::uint8_t {
  kNone,
  kLayout,
  kForm,
  kItems,
  kSplit,
  kRotate,
  kVmap,
  kWider,
  kScale,
  kScalar,
  kThreads,
  kRepeat,
  kMeta,
  kLaw,
  // Only for a user's kernel. The second stands in for a formula.
  kAfter,
  kModel,
  // For a derivative with no formula.
  kModes,
  kDifferences,
};

struct RelationKind {
  // In saved cases and finding ids, and the name of the dialect's template.
  std::string_view name;
  // How the twin came about: "returns 1, but 2 ...".
  std::string_view words;
};

inline constexpr std::array<RelationKind, 18> kRelations = {{
    {"none", ""},
    {"layout", "on contiguous copies"},
    {"form", "through another API"},
    {"items", "item by item"},
    {"split", "in two parts"},
    {"rotate", "with its items rotated"},
    {"vmap", "under vmap"},
    {"wider", "from a wider dtype"},
    {"scale", "scaled by a power of two"},
    {"scalar", "with a 0-d tensor for the scalar"},
    {"threads", "on several threads"},
    {"repeat", "on a repeat with poisoned memory"},
    {"meta", "on the meta device"},
    {"law", "by the other side of a law"},
    {"after", "between calls on other values"},
    {"model", "from the reference in float64"},
    {"modes", "in the other mode"},
    {"differences", "by differences"},
}};

inline const RelationKind& kind_of(Relation relation) {
  return kRelations[static_cast<std::size_t>(relation)];
}

// Whether it takes apart an axis whose rows the op treats apart.
inline bool is_by_rows(Relation relation) {
  return relation >= Relation::kItems && relation <= Relation::kVmap;
}

struct Twin {
  Relation relation = Relation::kNone;
  // Which law, or where the rows are split or rotated.
  std::int64_t variant = 0;
  // The other form, or the model.
  const Binding* binding = nullptr;
  // The axis of the rows in each input, or -1 where it has none, and in the result.
  std::vector<int> input_axes;
  int output_axis = 0;

  explicit operator bool() const { return relation != Relation::kNone; }
};

}  // namespace ulpfuzz
