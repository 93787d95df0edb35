// An op is a library-neutral operation. A binding is the call that computes an op through one API.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/spec/syntax.h"

namespace ulpfuzz {

struct Binding;

struct Op {
  std::string name;
  Location where;
  // A family's parameters and lines come first. Formulas read only `arg`s, never draws, so a call
  // that was not drawn can be judged too.
  std::vector<Statement> body;
  int frame_size = 0;
  // For an op that a campaign learned: its description, binding included.
  std::string learned_text;
  // The formula was traced at only a few sizes, so a case for which it cannot be built is skipped.
  bool is_partial = false;
  // The bindings that ulpfuzz ships for the catalog's library, in the order of declaration.
  std::vector<const Binding*> shipped_bindings;

  // The `arg` statements, in order.
  [[nodiscard]] std::vector<const Statement*> arguments() const {
    std::vector<const Statement*> arguments;
    for (const Statement& statement : body) {
      if (statement.form == Statement::Form::kArg) arguments.push_back(&statement);
    }
    return arguments;
  }
  [[nodiscard]] bool has_argument(std::string_view wanted) const {
    return std::ranges::any_of(body, [&](const Statement& each) {
      return each.form == Statement::Form::kArg && each.name == wanted;
    });
  }
  // Whether an output has a formula or a check.
  [[nodiscard]] bool has_reference() const {
    return has_line(Statement::Form::kOut) || has_line(Statement::Form::kCheck);
  }
  [[nodiscard]] bool has_line(Statement::Form form) const {
    return std::ranges::find(body, form, &Statement::form) != body.end();
  }
  // Whether the op's result is unknown. The cases of such an op may also be invalid.
  [[nodiscard]] bool is_opaque() const { return has_line(Statement::Form::kOutUnknown); }
  [[nodiscard]] bool is_differentiable() const { return !is_opaque() && !is_random(); }
  // Whether the op has a distribution, or has a `seed` argument and an output that is judged only by checks.
  // The library is seeded with `seed` before the call.
  [[nodiscard]] bool is_random() const {
    return has_line(Statement::Form::kDistribution) ||
           (has_line(Statement::Form::kOutShape) && has_argument("seed"));
  }
};

// Two ways to compute one result with the library's own ops. Step 0 is the call of the op that has the law.
struct Law {
  // An earlier step's output, or an expression of the op's arguments.
  using Term = std::variant<Link, Expr>;
  struct Step {
    const Op* op = nullptr;
    std::vector<Term> arguments;
  };
  Location where;
  std::string text;
  std::vector<Step> steps;
  Term left;
  Term right;
  int frame_size = 0;
};

// Ordered from the simplest to the least simple.
enum class CallVariant : std::uint8_t { kFunction, kMethod, kInplace, kOut };

struct Binding {
  const Op* op = nullptr;
  const BindingRule* rule = nullptr;
  CallVariant form = CallVariant::kFunction;
  // The public name: "torch.sinh" (also with out=), "torch.Tensor.sinh_".
  std::string api;
  // The dotted path to call, or the method's name.
  std::string callee;
  // The number of earlier bindings with the same op, API and variant. A saved case finds its binding by this.
  int namesakes_before = 0;
};

// An op with a value for each `arg`. A tensor is either a Link, or a NodeId that indexes the case's tensors.
struct Application {
  const Op* op = nullptr;
  Value::List arguments;
  bool operator==(const Application&) const = default;
};

}  // namespace ulpfuzz
