// What `--args` and `--size` say of a function: "x: float16[B,N], w: float16[N], eps=1e-5".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/call/shape.h"
#include "engine/spec/value.h"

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

struct KernelArgument {
  // As the user wrote it, and as descriptions and reproducers may.
  std::string name;
  std::string variable;
  // A tensor has these. With no dtype, it has the signature's drawn one.
  bool is_tensor = false;
  std::optional<DType> dtype;
  std::vector<Extent> shape;
  // For indices: they lie from 0 to just below this.
  std::optional<Extent> bound;
  // Any other argument is one of these.
  std::optional<Extent> count;
  Value literal;
  // Of a reference's argument: it is the one size of a shape.
  bool is_listed = false;
  // Empty where it is passed by position.
  std::string keyword;
};

// The multiples of `step` from `low` to `high`.
struct SizeRange {
  std::int64_t low = 1;
  std::int64_t high = Range::kOpen;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t least() const { return (low + step - 1) / step * step; }
  [[nodiscard]] std::int64_t most() const { return high / step * step; }
};

struct ArgumentList {
  std::vector<KernelArgument> arguments;
  // What `float`, or `a|b`, may be: one draw for all the tensors that have it.
  std::vector<DType> dtypes;
  std::map<std::string, SizeRange> sizes;

  // Of the largest tensor.
  [[nodiscard]] std::int64_t most_elements(const Sizes& at) const;
  [[nodiscard]] Sizes least_sizes() const;
};

Shape shape_at(const KernelArgument& tensor, const Sizes& sizes);

// Each of `ranges` is NAME=LOW:HIGH[:STEP] or NAME=VALUE. Throws UserError.
ArgumentList parse_argument_list(const std::string& text, const std::vector<std::string>& ranges);

// Whether generated descriptions or reproducers use the name for something else.
bool is_reserved(const std::string& name);

}  // namespace ulpfuzz
