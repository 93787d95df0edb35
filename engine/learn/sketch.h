// One way to call an API, and what has been learned may vary in it. It starts as one example.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/call/call.h"
#include "engine/spec/dialect.h"
#include "engine/spec/value.h"

namespace ulpfuzz {

// A size, an integer or any other plain argument: a constant, or a function of one variable.
struct Term {
  Value constant;
  int variable = -1;
  // Of a size variable, to which `constant` is then added.
  std::int64_t factor = 1;
};

struct Variable {
  // The first is the example's. For a size, these are the values that were tried.
  Value::List options;
  std::optional<Range> sizes;
};

struct SketchTensor {
  enum class Values : std::uint8_t { kAny, kAsInExample, kDefinite };
  DType dtype = DType::kFloat32;
  std::vector<Term> shape;
  // Of the example's values.
  double low = 1;
  double high = 2;
  Values values = Values::kAsInExample;
  // It takes the sketch's dtype, and its batch axes.
  bool follows_dtype = false;
  bool has_batch = false;
  bool is_written = false;
};

struct Argument {
  // Empty where it is passed by position.
  std::string keyword;
  // It is one of these three.
  Term term;
  std::optional<SketchTensor> tensor;
  std::optional<std::vector<Argument>> items;
  bool follows_dtype = false;
};

// A value for everything that varies.
struct Setting {
  Value::List variables;
  DType dtype = DType::kFloat32;
  Shape batch;
};

struct Sketch {
  std::string api;
  // Those by position come first. For a layer these make it, and it is then called with `applied`.
  std::vector<Argument> arguments;
  std::vector<Argument> applied;
  std::vector<Variable> variables;
  // The first is the example's.
  std::vector<DType> dtypes = {DType::kFloat32};
  std::int64_t batch_rank = 0;
  bool returns_tuple = false;
  bool is_arbitrary = false;

  // Every argument and item that is no list, in order.
  [[nodiscard]] std::vector<Argument*> leaves();
  [[nodiscard]] std::vector<SketchTensor*> tensors();
  [[nodiscard]] Setting example() const;
};

// The keywords, kinds and ranks of the arguments: what no variable can change.
std::string form_of(const Sketch& sketch, bool has_ranks = true);
std::int64_t elements_of(const Sketch& sketch);

// Its buffers are in the order of `tensors`. Empty where a size is negative or too large to try.
std::optional<Call> call_of(const Sketch& sketch, const Setting& setting, const Dialect& dialect);

// An op of this name and its binding, in the description language.
std::string description_of(const Sketch& sketch, const std::string& name, const Dialect& dialect);

}  // namespace ulpfuzz
