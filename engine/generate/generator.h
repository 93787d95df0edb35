// Draws cases of an op: fresh, or again from edited choices.
#pragma once

#include <optional>
#include <vector>

#include "engine/generate/case.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

// 16 MiB of float32: enough for a sum to lose whole digits, and small enough to keep many in flight.
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 22;
inline constexpr std::int64_t kMostLargeBytes = std::int64_t{1} << 40;
// A short case has at most this many elements in each tensor.
inline constexpr std::int64_t kLongestShort = 512;
// To judge a distribution by. With fewer, a quarter of the samples could be anywhere.
inline constexpr std::int64_t kFewestSamples = 256;

enum class Length : std::uint8_t {
  kShort,  // Around the widths of vectors and their tails.
  kLong,   // Past blocks, threads' grains and the reach of half-precision counting.
};

inline constexpr int kLongestChain = 8;

// A size at or beside the width of a vector.
std::int64_t short_length(Random& random);

// What a user's kernel promises to take. The defaults are a library's, which promises everything.
struct Promise {
  bool is_contiguous = false;
  // By an argument's name. The empty name is for every other float tensor.
  std::map<std::string, Constraint> ranges;
  // The elements of the largest tensor where every size is at its least.
  std::int64_t grain = 1;
  // The only twins whose calls keep to the promise. Empty means a library's.
  std::vector<Relation> relations;
  // The user's reference. A case that it fails too is no evidence against the kernel.
  const Binding* reference = nullptr;
  // The same where the op has no formula. It is then every case's twin.
  const Binding* model = nullptr;
  // By `size_key`: past these it is too slow to search.
  std::map<std::string, std::int64_t> size_caps;

  [[nodiscard]] bool is_kernels() const { return !relations.empty(); }
};

// Tells the last axis of a vector from the first of a matrix.
std::string size_key(const std::string& name, const Choices& choices);

// Every method throws UserError with the file and line of a mistake in a description.
struct Generator {
  const Catalog& catalog;
  // In any one input.
  std::int64_t max_elements = kMostElements;
  // Empty means any.
  std::vector<DType> dtypes;
  // For the tensors that a call of the large tier makes.
  std::int64_t large_bytes = 0;
  // What a chain's later steps and a twin's other form are drawn from.
  std::vector<const Binding*> bindings;
  std::int64_t max_steps = kLongestChain;
  // For each plan, its share of the fresh cases.
  std::vector<double> plan_odds = {1};
  // Its derivatives are only what a backward pass computes.
  bool only_backward = false;
  Promise promise;

  [[nodiscard]] const Dialect& dialect() const { return catalog.dialect(); }
  [[nodiscard]] std::int64_t most_elements(Length length) const {
    const std::int64_t in_short = std::max(kLongestShort, 8 * promise.grain);
    return length == Length::kShort ? std::min(max_elements, in_short) : max_elements;
  }

  // For a case whose largest tensor has these elements.
  [[nodiscard]] Mood mood_for(std::int64_t elements, bool is_derivative, Random& random) const;

  // Empty where this draw does not fit the limits; another may.
  [[nodiscard]] std::optional<Case> fresh(const Op& op, Length length, Random& random,
                                          Plan plan = Plan::kPlain) const;
  // Choices that are missing are drawn from `random`, or with none are the simplest.
  [[nodiscard]] std::optional<Case> replay(const Op& op, const Choices& choices,
                                           Random* random = nullptr) const;
};

}  // namespace ulpfuzz
