// A description file as a tree. The parser fills in the text; the checker resolves the names.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/spec/value.h"

namespace ulpfuzz {

struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;

  [[nodiscard]] std::string text() const { return *file + ':' + std::to_string(line); }
  [[noreturn]] void fail(std::string_view message) const {
    throw UserError(text() + ": " + std::string(message));
  }
};

// Runs `work`, and turns any SpecError into a UserError at `where`.
template <class Work>
auto located(const Location& where, Work&& work) {
  try {
    return work();
  } catch (const SpecError& error) {
    where.fail(error.what());
  } catch (const TooManySteps& error) {
    throw TooManySteps(where.text() + ": " + error.what());
  }
}

struct Expr {
  enum class Form : std::uint8_t {
    kLiteral,
    kName,
    kCall,      // name(children...)
    kOperator,  // `name` is its symbol; one or two children.
    kChoice,    // children: then, condition, otherwise.
    kList,
    kSplat,          // *child, in a list.
    kComprehension,  // [item for name in source if condition]: children in that order.
    kIndex,          // list[index]
    kSlice,          // list[from:to]; a missing end is none.
  };
  Form form = Form::kLiteral;
  Location where;
  std::string name;
  Value literal;
  std::vector<Expr> children;
  // Set on an argument that is passed by name.
  std::string keyword;

  // What `name` stands for: a variable's slot in the frame, or a function.
  int slot = -1;
  const Function* function = nullptr;
};

// Whether `expr` calls a function of this name anywhere.
inline bool calls(const Expr& expr, std::string_view function) {
  return (expr.form == Expr::Form::kCall && expr.name == function) ||
         std::ranges::any_of(expr.children, [&](const Expr& child) { return calls(child, function); });
}

struct Statement {
  enum class Form : std::uint8_t {
    kParameter,  // A parameter of a family.
    kDraw,
    kArg,
    kLet,
    kOut,                 // `value` is the formula, and `extra` the dtype if one is given. `text` is
                          // "item" if a tuple holds the output.
    kOutShape,            // No formula: `value` is the shape, and `extra` the dtype.
    kOutUnknown,          // No formula, shape or dtype. `value` is its place in a tuple, or none. `text` is
                          // "unknown", or "arbitrary" if equal calls may differ.
    kAccepted,            // `text` is the reason.
    kAcceptedDerivative,  // Like kAccepted, but only the formula's derivatives are accepted.
    kDistribution,        // `value` is the chance that a sample is at most the output's name.
    kCheck,               // `value` ~ `extra`; `text` is the source.
    kReturn,
    kLaw,   // Has the same fields as kCheck.
    kRule,  // In a derivative: the gradient of operand `name`.
  };
  Form form = Form::kLet;
  Location where;
  std::string name;
  Expr value;
  std::optional<Expr> extra;
  std::string text;
  int slot = -1;
};

// A def, family, op or derivative, or the laws of an op.
struct Declaration {
  enum class Form : std::uint8_t { kDef, kFamily, kOp, kDerivative, kLaws };
  Form form = Form::kDef;
  Location where;
  std::string name;
  std::vector<std::string> parameters;
  // For an op made from a family: the call of that family.
  std::optional<Expr> family;
  std::vector<Statement> body;
  int frame_size = 0;
};

// One line of a library block.
struct BindingRule {
  Location where;
  std::string library;
  std::string op;
  Expr call;
  // If `call` constructs a layer, this is the call that applies the layer.
  std::optional<Expr> applied;
  std::vector<std::string> also;
  // The op's arguments that the API overwrites.
  std::vector<std::string> written;
  std::optional<Expr> when;
  bool has_derivatives = true;
  // The rule was adapted from a described API to call a user's kernel.
  bool is_adapted = false;
  int frame_size = 0;
};

struct DescriptionFile {
  std::vector<Declaration> declarations;
  std::vector<BindingRule> spellings;
};

}  // namespace ulpfuzz
