// Evaluates checked expressions. Shapes and options are computed at once; tensors become graph nodes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/spec/dialect.h"
#include "engine/spec/graph.h"
#include "engine/spec/syntax.h"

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
  // These stop a description that passes functions to themselves, or doubles its work in each def.
  int depth = 0;
  int calls = 0;
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  // A parameter past these that is left out is none. With none required, the bare name is a call.
  std::size_t required = 0;
  // Takes any number of further arguments.
  bool is_variadic = false;
  // The first of `constant`, `def` and `builtin` that is set answers a call.
  std::function<Value(Context&, const Value::List&)> builtin;
  const Declaration* def = nullptr;
  // What every call gives, where that is known as it is defined.
  std::optional<Value> constant;
};

// A slot for each variable.
using Frame = std::vector<Value>;

// Empty unless the def has no parameters, and only names other constants and lists them.
std::optional<Value> constant_of(const Declaration& def);

// The built-in that calls a def: its arguments are the def, the first state, the items, and any that each
// step also gets. Throws Mistake.
Value accumulate(Context& context, const Value::List& arguments);

// Throws Mistake.
Value evaluate(const Expr& expr, Frame& frame, Context& context);

}  // namespace ulpfuzz
