// What `--args` and `--size` say of a function: "x: float16[B,N], w: float16[N], eps=1e-5".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/program/shape.h"
#include "core/spec/value.h"

namespace ulpfuzz {

// One value for each named size.
using Sizes = std::map<std::string, std::int64_t>;

// A sum of products of whole numbers and sizes.
struct Extent {
  struct Term {
    std::int64_t factor = 1;
    std::vector<std::string> sizes;
  };
  std::vector<Term> terms;

  [[nodiscard]] std::int64_t at(const Sizes& sizes) const;
  [[nodiscard]] std::string text() const;
};

// What a tensor's values must form together. docs/check.md gives each its meaning.
enum class Pattern : std::uint8_t {
  kAny,
  kUnique,
  kSorted,
  kNonzero,
  kCumulative,
  kRising,
  kMask,
  kPadding,
  kCausal
};

struct KernelArgument {
  // `name` is as the user wrote it. `variable` is safe to use in descriptions and reproducers.
  std::string name;
  std::string variable;
  // These describe a tensor. One with no dtype takes the dtype that is drawn from ArgumentList::dtypes.
  bool is_tensor = false;
  std::optional<DType> dtype;
  std::vector<Extent> shape;
  // For a tensor of indices: their exclusive upper bound.
  std::optional<Extent> bound;
  // An argument that is not a tensor is a size or a literal.
  std::optional<Extent> count;
  Value literal;
  // The size is passed as a shape with one axis.
  bool is_listed = false;
  // Empty for a positional argument.
  std::string keyword;
  // The `bound` of cumulative lengths is their total.
  Pattern pattern = Pattern::kAny;
  // Some indices are this value, such as a label to ignore. A mask has it where it hides an element.
  std::optional<double> sentinel;

  [[nodiscard]] bool is_structured() const { return pattern != Pattern::kAny || sentinel.has_value(); }
};

// The multiples of `step` from `low` to `high`.
struct SizeRange {
  std::int64_t low = 1;
  std::int64_t high = Range::kOpen;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t least() const { return (low + step - 1) / step * step; }
  [[nodiscard]] std::int64_t most() const { return high / step * step; }
};

// Limits the values of one argument, or with no name of every float tensor.
struct NamedRange {
  std::optional<std::string> name;
  double low = 0;
  double high = 0;
};

struct ArgumentList {
  std::vector<KernelArgument> arguments;
  // The dtypes that `float` or `a|b` allows. All tensors of that type share one draw.
  std::vector<DType> dtypes;
  std::map<std::string, SizeRange> sizes;

  // The number of elements in the largest tensor.
  [[nodiscard]] std::int64_t most_elements(const Sizes& at) const;
  [[nodiscard]] Sizes least_sizes() const;
};

Shape shape_at(const KernelArgument& tensor, const Sizes& sizes);

// Each of `ranges` is NAME=LOW:HIGH[:STEP] or NAME=VALUE. Throws UserError.
ArgumentList parse_argument_list(const std::string& text, const std::vector<std::string>& ranges);

// Parses one NAME=LOW:HIGH[:STEP] or NAME=VALUE, whose name must be among `names`. Throws UserError.
std::pair<std::string, SizeRange> parse_size_range(const std::string& text,
                                                   const std::vector<std::string>& names);

// Whether generated descriptions or reproducers use the name for something else.
bool is_reserved(const std::string& name);

}  // namespace ulpfuzz
