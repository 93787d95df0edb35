// A trial is one call of a user's kernel beside its reference, on inputs of one kind and size.
#pragma once

#include "engine/trace/callable.h"
#include "engine/trace/signature.h"

namespace ulpfuzz::trials {

// Says what a kernel is held to, and what it takes.
struct Subject {
  Callable kernel;
  Callable reference;
  // With no arguments, the reference's module is a problem: it has `get_inputs`.
  std::optional<ArgumentList> arguments;
  std::vector<KernelArgument> passed_to_kernel;
  std::vector<KernelArgument> passed_to_reference;
  // The texts of --size, for a problem.
  std::vector<std::string> size_ranges;
  std::vector<NamedRange> ranges;
  // The kernel may overwrite these arguments, and need not differentiate by those.
  std::vector<std::string> written;
  std::vector<std::string> constant;
  // A trial is in one of these. An empty dtype leaves the arguments as they are declared or drawn.
  std::vector<std::optional<DType>> dtypes;
  bool is_contiguous = false;
  bool has_gradients = false;

  [[nodiscard]] bool is_problem() const { return !arguments; }
};

// The kinds of values that floats get. trial_inputs.cc has a row for each.
enum class Values : std::uint8_t {
  kGiven,
  kSigned,
  kSmall,
  kLarge,
  kHuge,
  kOffset,
  kNegative,
  kCoarse,
  kUneven,
  kAlike,
  kEveryCode,
  kZeroRows,
  kNan,
  kInfinite,
};

// Says where the kernel's weights come from: its own constructor, the reference, or the reference once its
// constant weights have been given other values.
enum class Weights : std::uint8_t { kOwn, kCopied, kVaried };

struct DrawnForm {
  DType dtype = DType::kFloat32;
  Shape shape;
};

// One choice of the sizes, and what the reference was seen to do at them.
struct Scale {
  Sizes sizes;
  // The elements that the inputs, the weights and the reference's steps make.
  std::int64_t cost = 0;
  // The random floats that a problem draws, and the dtype of its first float input.
  std::vector<DrawnForm> draws;
  DType dtype = DType::kFloat32;
  // A problem's arguments that are no tensors, and those of its constructor, as text.
  std::string options;
  bool is_random = false;
  // The reference rounds to integers or to a quantized format.
  bool quantizes = false;
  // All the floats among its inputs and results have one dtype.
  bool has_one_dtype = false;
};

struct Trial {
  Scale scale;
  std::optional<DType> dtype;
  Values values = Values::kSigned;
  std::uint64_t seed = 0;
  Weights weights = Weights::kOwn;
  // The kernel is also called before and after, on the same tensors with other values.
  bool repeats = false;
  bool is_strided = false;
  // Both layers are in evaluation mode.
  bool evaluates = false;
};

}  // namespace ulpfuzz::trials
