// What a case's outputs must be: one graph, from the inputs through every step.
#pragma once

#include <string>
#include <vector>

#include "core/program/tensor.h"
#include "core/spec/dialect.h"
#include "core/spec/graph.h"
#include "core/spec/op.h"

namespace ulpfuzz {

// A less stable formula that libraries use on purpose.
struct Accepted {
  NodeId reference;
  std::string reason;
};

struct Output {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  // Unset for an output that is judged only by checks.
  NodeId reference;
  // The node through which checks read the library's own result.
  NodeId observed;
  std::vector<Accepted> accepted;
  // For a random output: its distribution function, at kCdfPoints float64 values given as observed output 0.
  NodeId cdf;
  // If an op's only output is an item of the returned tuple, this is its index.
  int item = -1;
  // Equal calls may give different results.
  bool is_arbitrary = false;
  // No description gives this output's dtype or shape, so those fields are unused.
  bool is_unknown = false;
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
  // The outputs of the last step, against which the program is judged.
  std::vector<Output> outputs;
  // The output against which a twin's result is judged.
  std::optional<Output> twin;
  std::vector<Check> checks;
  // For each step, its arguments with links resolved to nodes, and its outputs.
  std::vector<Value::List> arguments;
  std::vector<std::vector<Output>> step_outputs;
};

// A linked output is rounded to its dtype on the way, and carries its error into the next step.
// `for_derivatives` adds the formulas that are accepted only for those.
// Throws UserError with the file and line of an error in a description.
Formula build_formula(const std::vector<Application>& steps, const std::vector<SharedTensor>& tensors,
                      const Dialect& dialect, bool for_derivatives = false);

// Builds one step over the nodes of `sources`, without accepted formulas, to learn its dtypes and shapes.
Formula bare_formula(const Application& step, Graph sources, const Dialect& dialect);

struct Context;
// Adds output `which` of an op to another formula, with a bound that admits the op's accepted formulas. With
// `is_loose`, derivatives are taken from the last accepted formula. Throws SpecError or UserError.
NodeId formula_of_op(const Op& op, const Value::List& arguments, std::int64_t which, bool is_loose,
                     Context& context);

// The output that derivatives and twins are about: the first with a formula, or else the first.
std::size_t main_output(const std::vector<Output>& outputs);

}  // namespace ulpfuzz
