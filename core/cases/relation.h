// A metamorphic relation computes a case's result in a second way, and the two results must agree. The second
// result is the twin. To add a relation, append its name and its row here, and write the row's function in
// backends/worker/LIBRARY_transforms.py. Campaigns then draw it for each library that has that function.
//
// A twin that raises makes the whole case invalid, and is no finding: libraries may refuse a layout or a
// transform. Where a refusal is itself the bug, the function must catch it and return a differing value.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/spec/op.h"

namespace ulpfuzz {

// Stored corpora hold these numbers, so a new relation goes last.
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
  kAfter,
  kModel,
  kModes,
  kDifferences,
};

struct RelationKind {
  // Says when a relation applies, what is drawn for it, and which keywords its Python function takes after
  // `f` and `arguments`. engine/generate/relations.cc implements each scheme. Under every scheme, the case
  // is one call, and `f` copies an operand before it writes to it in place (engine/generate/transforms.cc).
  enum class Scheme : std::uint8_t {
    // Adds no condition but that the call has a tensor, and passes no keywords.
    kAnyCall,
    // Applies if a tensor is not contiguous, and passes the positions of those tensors as `where`.
    kStridedTensors,
    // These three apply along an axis whose rows the op treats separately, and pass `axes` and `output_axis`.
    // The second adds the number of `rows`, and the third also draws a row to pass as `at`.
    kBatchedRows,
    kEachRow,
    kCutRows,
    // Applies to floats narrower than float64, and passes their positions as `where`, and the result's
    // `dtype`.
    kNarrowFloats,
    // Applies to a homogeneous formula, and passes `where` and the `factor` that undoes a scaling by four.
    kHomogeneous,
    // These three call other steps: another API, the same API with a tensor for a number, or a law's right
    // side.
    kOtherApi,
    kScalarArgument,
    kLaw,
    // Calls the user's reference, and passes what kNarrowFloats does.
    kModel,
    // Applies to a first derivative. The function's name starts with "gradient" or "tangent", and it
    // takes the same arguments as the derivative's own.
    kDerivative,
  };

  enum Trait : std::uint16_t {
    // A campaign on a library draws the relation for described ops, or also for those with no description.
    kForLibraries = 1U << 0U,
    kForUndescribed = 1U << 1U,
    // The relation also holds for random ops, or for calls with `out=`.
    kAllowsRandom = 1U << 2U,
    kAllowsOut = 1U << 3U,
    kExcludesDerivatives = 1U << 4U,
    kNeedsModerateValues = 1U << 5U,
    // The twin is an ordinary call of the library, so a plain case could show the same bug.
    kPlainCall = 1U << 6U,
    // The twin is the reference, for an output that has no formula.
    kReplacesFormula = 1U << 7U,
    // Only the twin's shape and dtype mean anything.
    kHasNoValues = 1U << 8U,
    // The function returns an estimate of the twin's error beside the twin.
    kReturnsSpread = 1U << 9U,
    // The twin tests what earlier calls leave behind, so it runs first, and on contiguous tensors.
    kTestsHistory = 1U << 10U,
  };

  // Saved cases and finding ids hold this name.
  std::string_view name;
  // Completes the sentence "returns 1, but 2 ...".
  std::string_view words;
  // The Python function. Empty if the scheme needs none.
  std::string_view function;
  Scheme scheme = Scheme::kAnyCall;
  unsigned traits = 0;
  // The cost beyond calling the op twice, in plain calls.
  std::int64_t runs = 0;
  // The relation's place, from 1, among those that are drawn for a user's kernel. With 0 it is not drawn.
  int place_for_kernels = 0;
  // The relation applies only if an input has this many elements.
  std::int64_t least_elements = 0;

  [[nodiscard]] constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

inline constexpr auto kRelations = [] {
  using enum RelationKind::Scheme;
  using enum RelationKind::Trait;
  // Most relations are drawn for libraries, and their twin is a plain call.
  constexpr unsigned kUsual = kForLibraries | kPlainCall;
  constexpr unsigned kReference = kReplacesFormula | kNeedsModerateValues;
  // The columns are name, words, function, scheme, traits, runs, place_for_kernels and least_elements.
  return std::to_array<RelationKind>({
      {"none"},
      {"layout", "on contiguous copies", "on_contiguous_copies", kStridedTensors,
       kUsual | kForUndescribed | kAllowsOut, 0, 1},
      {"form", "through another API", "", kOtherApi, kUsual | kAllowsOut | kExcludesDerivatives},
      {"items", "item by item", "in_pieces", kEachRow, kUsual},
      {"split", "in two parts", "in_pieces", kCutRows, kUsual, 1},
      {"rotate", "with its items rotated", "with_rows_rotated", kCutRows, kUsual, 1},
      // Where a library has no batching rule for an op, its vmap loops over the rows.
      {"vmap", "under vmap", "under_vmap", kBatchedRows, kForLibraries, 3},
      {"wider", "from a wider dtype", "in_wider_dtype", kNarrowFloats, kUsual | kForUndescribed},
      {"scale", "scaled by a power of two", "scaled_by_four", kHomogeneous, kUsual | kNeedsModerateValues},
      {"scalar", "with a 0-d tensor for the scalar", "scalar_tensor_beside", kScalarArgument,
       kUsual | kExcludesDerivatives},
      // Libraries keep fewer than 256 elements on one thread.
      {"threads", "on several threads", "on_more_threads", kAnyCall, kForLibraries, 20, 3, 256},
      {"repeat", "on a repeat with poisoned memory", "with_poisoned_memory", kAnyCall,
       kForLibraries | kAllowsRandom, 0, 2},
      {"meta", "on the meta device", "on_meta_device", kAnyCall, kForLibraries | kAllowsRandom | kHasNoValues,
       5},
      {"law", "by the other side of a law", "", kLaw,
       kForLibraries | kExcludesDerivatives | kNeedsModerateValues},
      {"after", "between calls on other values", "between_other_calls", kAnyCall,
       kExcludesDerivatives | kTestsHistory, 0, 4},
      {"model", "from the reference in float64", "in_wider_dtype", kModel, kReference},
      {"modes", "in the other mode", "_in_other_mode", kDerivative, kReference},
      {"differences", "by differences", "_by_differences", kDerivative, kReference | kReturnsSpread},
  });
}();

inline const RelationKind& kind_of(Relation relation) {
  return kRelations[static_cast<std::size_t>(relation)];
}

inline bool replaces_formula(Relation relation) {
  return kind_of(relation).has(RelationKind::kReplacesFormula);
}

// Whether the relation takes apart an axis whose rows the op treats separately.
inline bool is_by_rows(Relation relation) {
  using enum RelationKind::Scheme;
  const RelationKind::Scheme scheme = kind_of(relation).scheme;
  return scheme == kBatchedRows || scheme == kEachRow || scheme == kCutRows;
}

struct Twin {
  Relation relation = Relation::kNone;
  // The number of the law, or the row at which the rows are split or rotated.
  std::int64_t variant = 0;
  // The other API, or the user's reference.
  const Binding* binding = nullptr;
  // The axis of the rows in each input, or -1 where it has none, and in the result.
  std::vector<int> input_axes;
  int output_axis = 0;

  explicit operator bool() const { return relation != Relation::kNone; }
};

}  // namespace ulpfuzz
