// Draws cases of an op: fresh, or again from edited choices.
#pragma once

#include <optional>
#include <vector>

#include "core/cases/case.h"
#include "core/spec/catalog.h"
#include "engine/generate/fill.h"

namespace ulpfuzz {

inline constexpr std::int64_t kMostLargeBytes = std::int64_t{1} << 40;
// A short case has at most this many elements in each tensor.
inline constexpr std::int64_t kLongestShort = 512;
// A long case has at most this many, unless it has real sizes. That is enough for a sum to lose whole digits.
inline constexpr std::int64_t kLongestLong = std::int64_t{1} << 22;

enum class Length : std::uint8_t {
  kShort,  // Around the widths of vectors and their tails.
  kLong,   // Past blocks, threads' grains and the reach of half-precision counting.
};

inline constexpr int kLongestChain = 8;

// A size at or beside the width of a vector.
std::int64_t short_length(Random& random);

// The inputs that a user's kernel accepts. The defaults are for a library, which accepts everything.
struct Preconditions {
  bool is_contiguous = false;
  // The range of each argument, by its name. The empty name stands for every other float tensor.
  std::map<std::string, Constraint> ranges;
  // The elements of the largest tensor where every size is at its least.
  std::int64_t grain = 1;
  // If any are listed, only these relations are drawn, because the calls of others break the preconditions.
  std::vector<Relation> relations;
  // The user's reference. A case that it fails too is no evidence against the kernel.
  const Binding* reference = nullptr;
  // The same reference, if the op has no formula. It then computes every case's twin.
  const Binding* model = nullptr;
  // The kernel is too slow to search past these sizes. The keys come from `size_key`.
  std::map<std::string, std::int64_t> size_caps;

  [[nodiscard]] bool is_kernels() const { return !relations.empty(); }
};

// Tells the last axis of a vector from the first of a matrix.
std::string size_key(const std::string& name, const Choices& choices);

// Every method throws UserError with the file and line of a mistake in a description.
struct Generator {
  const Catalog& catalog;
  // The most elements that any one input may have.
  std::int64_t max_elements = kMostElements;
  // The dtypes to draw from. Empty means all.
  std::vector<DType> dtypes;
  // The limit on the tensors that a program of the large tier makes.
  std::int64_t large_bytes = 0;
  // What a chain's later steps and a twin's other form are drawn from.
  std::vector<const Binding*> bindings;
  std::int64_t max_steps = kLongestChain;
  // For each plan, its share of the fresh cases.
  std::vector<double> plan_weights = {1};
  // If this is set, the only derivatives drawn are those that a backward pass computes.
  bool only_backward = false;
  Preconditions preconditions;

  [[nodiscard]] const Dialect& dialect() const { return catalog.dialect(); }
  [[nodiscard]] std::int64_t most_elements(Length length) const {
    const std::int64_t usual = length == Length::kShort ? kLongestShort : kLongestLong;
    return std::min(max_elements, std::max(usual, 8 * preconditions.grain));
  }

  // Draws the swarm of a case whose largest tensor has this many elements.
  [[nodiscard]] Swarm swarm_for(std::int64_t elements, bool is_derivative, Random& random) const;

  // Empty where this draw does not fit the limits; another may.
  [[nodiscard]] std::optional<Case> fresh(const Op& op, Length length, Random& random,
                                          Plan plan = Plan::kPlain) const;
  // Choices that are missing are drawn from `random`, or with none are the simplest.
  [[nodiscard]] std::optional<Case> replay(const Op& op, const Choices& choices,
                                           Random* random = nullptr) const;
};

}  // namespace ulpfuzz
