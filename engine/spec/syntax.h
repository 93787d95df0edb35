// A description file as a tree. The parser fills in the text; the checker resolves the names.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/call/error.h"
#include "engine/spec/value.h"

namespace ulpfuzz {

struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;

  [[nodiscard]] std::string text() const;
  // Throws UserError: "file:line: message".
  [[noreturn]] void fail(std::string_view message) const;
};

// Runs `work`, and reports a Mistake in it at `where`.
template <class Work>
auto located(const Location& where, Work&& work) {
  try {
    return work();
  } catch (const Mistake& mistake) {
    where.fail(mistake.what());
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

// Whether a function of this name is called anywhere in it.
bool calls(const Expr& expr, std::string_view function);

struct Statement {
  enum class Form : std::uint8_t {
    kParameter,  // Of a family.
    kDraw,
    kArg,
    kLet,
    kOut,                 // `value` is the formula, and `extra` the dtype if one is given.
    kOutShape,            // No formula: `value` is the shape, and `extra` the dtype.
    kOutUnknown,          // No formula, shape or dtype. `value` is its place in a tuple, or none. `text` is
                          // "unknown", or "arbitrary" if equal calls may differ.
    kAccepted,            // `text` is the reason.
    kAcceptedDerivative,  // The same, for a formula of which only the derivatives are accepted.
    kDistribution,        // `value` is the chance that a sample is at most the output's name.
    kCheck,               // `value` ~ `extra`; `text` is the source.
    kReturn,
    kLaw,   // As a check is.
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
struct Spelling {
  Location where;
  std::string library;
  std::string op;
  Expr call;
  // Where `call` makes a layer: the call of that.
  std::optional<Expr> applied;
  std::vector<std::string> also;
  // The op's arguments that the API overwrites.
  std::vector<std::string> written;
  std::optional<Expr> when;
  bool has_derivatives = true;
  // A described API's spelling, made over for a user's kernel.
  bool is_adapted = false;
  int frame_size = 0;
};

struct DescriptionFile {
  std::vector<Declaration> declarations;
  std::vector<Spelling> spellings;
};

}  // namespace ulpfuzz
