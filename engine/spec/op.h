// An op is one library-neutral meaning. A binding is how one API spells it.
#pragma once

#include <string>
#include <vector>

#include "engine/spec/syntax.h"

namespace ulpfuzz {

struct Op {
  std::string name;
  Location where;
  // A family's parameters and lines come first. Formulas read only `arg`s, never draws, so a call
  // that was not drawn can be judged too.
  std::vector<Statement> body;
  int frame_size = 0;
  // For an op that a campaign learned: its description, binding included.
  std::string learned_text;
  // Its formula was traced at a few sizes, and a case at which that cannot be built is no case of it.
  bool is_partial = false;

  // The `arg` statements, in order.
  [[nodiscard]] std::vector<const Statement*> arguments() const;
  // Whether an output has a formula or a check.
  [[nodiscard]] bool has_reference() const;
  [[nodiscard]] bool has_line(Statement::Form form) const;
  // Nothing is known of its result, nor that every case of it is valid.
  [[nodiscard]] bool is_opaque() const { return has_line(Statement::Form::kOutUnknown); }
  // It has a distribution, or a `seed` and an output that only checks judge. That `seed` seeds the library
  // before the call.
  [[nodiscard]] bool is_random() const;
};

// Two ways to one result, through the library's own ops. Step 0 is the call of the op whose law it is.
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

// From the plainest to the least plain.
enum class CallForm : std::uint8_t { kFunction, kMethod, kInplace, kOut };

struct Binding {
  const Op* op = nullptr;
  const Spelling* spelling = nullptr;
  CallForm form = CallForm::kFunction;
  // The public name: "torch.sinh" (also with out=), "torch.Tensor.sinh_".
  std::string api;
  // The dotted path to call, or the method's name.
  std::string callee;
  // How many earlier bindings have the same op, API and form, which tells this one apart in a saved case.
  int namesakes_before = 0;
};

// An op with a value for each `arg`. A tensor is a NodeId that numbers the case's tensors, or a Link.
struct Application {
  const Op* op = nullptr;
  Value::List arguments;
  bool operator==(const Application&) const = default;
};

}  // namespace ulpfuzz
