// What a case's outputs must be: one graph, from the inputs through every step.
#pragma once

#include <string>
#include <vector>

#include "engine/call/tensor.h"
#include "engine/spec/dialect.h"
#include "engine/spec/graph.h"
#include "engine/spec/op.h"

namespace ulpfuzz {

// A less stable formula that libraries use on purpose.
struct Accepted {
  NodeId truth;
  std::string reason;
};

struct Output {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  // Unset for an output that only checks judge.
  NodeId truth;
  // The library's own answer, as checks read it.
  NodeId observed;
  std::vector<Accepted> accepted;
  // For a random output: its distribution function, at kCdfPoints float64 values given as observed output 0.
  NodeId cdf;
  // Of an opaque op, whose `dtype` and `shape` mean nothing: its place in the tuple returned, or -1.
  int item = -1;
  // Equal calls may give different results.
  bool is_arbitrary = false;
};
inline constexpr std::int64_t kCdfPoints = 256;

// Two sides of one shape that must agree within their errors.
struct Check {
  NodeId left;
  NodeId right;
  std::string text;
};

struct Formula {
  Graph graph;
  // What the call is held to: the last step's.
  std::vector<Output> outputs;
  // What a twin's result is held to.
  std::optional<Output> twin;
  std::vector<Check> checks;
  // For each step, its arguments with links resolved to nodes, and its outputs.
  std::vector<Value::List> arguments;
  std::vector<std::vector<Output>> step_outputs;
};

// A linked output is rounded to its dtype on the way, and carries its error into the next step.
// `for_derivatives` adds the formulas that are accepted only for those.
// Throws UserError with the file and line of a mistake in a description.
Formula build_formula(const std::vector<Application>& steps, const std::vector<SharedTensor>& tensors,
                      const Dialect& dialect, bool for_derivatives = false);

// Of one step whose tensors are nodes of `sources`, with no accepted forms: enough to know what it returns.
Formula bare_formula(const Application& step, Graph sources, const Dialect& dialect);

struct Context;
// One output of an op, inside another formula, with a bound that admits its accepted forms. `is_loose` gives
// it the derivatives of the last of those. Throws Mistake or UserError.
NodeId formula_of_op(const Op& op, const Value::List& arguments, std::int64_t which, bool is_loose,
                     Context& context);

}  // namespace ulpfuzz
