// Evaluates checked expressions. Shapes and options are computed at once; tensors become graph nodes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/spec/dialect.h"
#include "core/spec/graph.h"
#include "core/spec/syntax.h"

namespace ulpfuzz {

// The functions that make choices. engine/generate answers them.
enum class Draw : std::uint8_t {
  kDType,
  kShape,
  kSize,
  kInt,
  kFlag,
  kOneOf,
  kAxis,
  kAxes,
  kBroadcastable,
  kPermutation,
  kScalar,
  kTensor,
};

struct Context {
  Graph& graph;
  const Dialect& dialect;
  // Empty except in `draw` and `arg` statements.
  std::function<Value(Draw, const Value::List&)> draw;
  // Limits on these counts stop a description that passes a def to itself, or whose work grows exponentially.
  int depth = 0;
  int calls = 0;
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  // Later parameters default to `none`. If no parameter is required, the bare name counts as a call.
  std::size_t required = 0;
  // Takes any number of further arguments.
  bool is_variadic = false;
  // A call uses the first of `constant`, `def` and `builtin` that is set.
  std::function<Value(Context&, const Value::List&)> builtin;
  const Declaration* def = nullptr;
  // The result of every call, if that is known when the function is defined.
  std::optional<Value> constant;
};

// A slot for each variable.
using Frame = std::vector<Value>;

// Returns the value of a def that has no parameters and consists only of constants and lists of constants.
std::optional<Value> constant_of(const Declaration& def);

// The built-in `accumulate`, a scan. Its arguments are a def, the first state, the items, and any extra
// arguments to pass to each step. Throws SpecError.
Value accumulate(Context& context, const Value::List& arguments);

// Throws SpecError.
Value evaluate(const Expr& expr, Frame& frame, Context& context);

}  // namespace ulpfuzz
