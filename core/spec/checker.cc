#include "core/spec/checker.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/spec/inner_call.h"

namespace ulpfuzz {
namespace {

using Form = Statement::Form;

// Which lines may read a variable.
enum class Reach : std::uint8_t { kEverywhere, kDrawing, kFormula };

class Scope {
 public:
  explicit Scope(const Functions& functions) : functions_(functions) {}

  int declare(const std::string& name, const Location& where, Reach reach = Reach::kEverywhere) {
    if (find(name) != nullptr)
      where.fail(fmt::format("'{}' is already defined here; choose another name", name));
    variables_.push_back({name, frame_size_, reach});
    return frame_size_++;
  }

  void declare_arguments(const Op& op) {
    for (const Statement* argument : op.arguments()) declare(argument->name, argument->where);
  }

  int unnamed() { return frame_size_++; }
  [[nodiscard]] int frame_size() const { return frame_size_; }

  void resolve(Expr& expr, Reach from = Reach::kFormula) {
    if (expr.form == Expr::Form::kComprehension) {
      resolve(expr.children[1], from);
      expr.slot = declare(expr.name, expr.where);
      resolve(expr.children[0], from);
      if (expr.children.size() == 3) resolve(expr.children[2], from);
      variables_.pop_back();
      return;
    }
    for (Expr& child : expr.children) resolve(child, from);
    if (expr.form == Expr::Form::kName || expr.form == Expr::Form::kCall) resolve_name(expr, from);
  }

 private:
  struct Variable {
    std::string name;
    int slot;
    Reach reach;
  };

  [[nodiscard]] const Variable* find(const std::string& name) const {
    const auto found = std::ranges::find(variables_, name, &Variable::name);
    return found == variables_.end() ? nullptr : &*found;
  }

  // A call looks for a function first and a bare name for a variable, so `axis: axis(s)` works.
  void resolve_name(Expr& expr, Reach from) {
    const Variable* variable = find(expr.name);
    const auto function = functions_.find(expr.name);
    if (function != functions_.end() && (variable == nullptr || expr.form == Expr::Form::kCall)) {
      expr.function = function->second;
      if (expr.function->required == 0) expr.form = Expr::Form::kCall;
      if (expr.form == Expr::Form::kCall) order_arguments(expr);
      return;
    }
    if (variable == nullptr) refuse_unknown(expr);
    if (variable->reach == Reach::kDrawing && from == Reach::kFormula) {
      expr.where.fail(fmt::format(
          "a formula cannot read the draw '{}'; make it an 'arg', or use shape(x) or dtype(x)", expr.name));
    }
    if (variable->reach == Reach::kFormula && from == Reach::kDrawing) {
      expr.where.fail(
          fmt::format("'{}' belongs to the formula; define it with 'draw' to use it here", expr.name));
    }
    expr.slot = variable->slot;
  }

  [[noreturn]] void refuse_unknown(const Expr& expr) const {
    std::vector<std::string> known;
    for (const Variable& variable : variables_) known.push_back(variable.name);
    for (const auto& [name, function] : functions_) known.push_back(name);
    expr.where.fail(fmt::format("'{}' is not defined; {}", one_line(expr.name, 60),
                                suggestion(expr.name, known, "define it above this line")));
  }

  // Moves keyword arguments to their positions, and fills in `none` for omitted arguments.
  static void order_arguments(Expr& call) {
    const Function& function = *call.function;
    const std::vector<std::string>& parameters = function.parameters;
    const auto refuse = [&](std::string_view problem) {
      call.where.fail(fmt::format("{}; write {}({})", problem, function.name, fmt::join(parameters, ", ")));
    };
    std::vector<std::optional<Expr>> placed(std::max(parameters.size(), call.children.size()));
    if (call.children.size() > parameters.size() && !function.is_variadic) refuse("too many arguments");
    for (std::size_t i = 0; i < call.children.size(); ++i) {
      const std::string& keyword = call.children[i].keyword;
      const auto named =
          static_cast<std::size_t>(std::ranges::find(parameters, keyword) - parameters.begin());
      if (!keyword.empty() && named == parameters.size())
        refuse(fmt::format("there is no parameter '{}'", keyword));
      std::optional<Expr>& place = placed[keyword.empty() ? i : named];
      if (place) refuse("an argument is given twice");
      place = std::move(call.children[i]);
    }
    call.children.clear();
    for (std::size_t i = 0; i < placed.size(); ++i) {
      if (!placed[i] && i < function.required) refuse(fmt::format("'{}' is missing", parameters[i]));
      call.children.push_back(std::move(placed[i]).value_or(Expr{Expr::Form::kLiteral, call.where}));
    }
  }

  const Functions& functions_;
  std::vector<Variable> variables_;
  int frame_size_ = 0;
};

Reach reach_of(Form form) {
  if (form == Form::kParameter || form == Form::kArg) return Reach::kEverywhere;
  return form == Form::kDraw ? Reach::kDrawing : Reach::kFormula;
}

int output_slot(const Op& op, const Statement& line) {
  const bool needs_formula = line.form != Form::kDistribution;
  for (const Statement& statement : op.body) {
    if (statement.form == (needs_formula ? Form::kOut : Form::kOutShape) && statement.name == line.name &&
        statement.slot >= 0)
      return statement.slot;
  }
  line.where.fail(fmt::format("'{}' is no output {} a formula; name one from an 'out' above", line.name,
                              needs_formula ? "with" : "without"));
}

// Adds a step to `law` for each call of an op in `expr`.
Law::Term law_term(Expr expr, Law& law, const Op& op, Scope& scope, const FindOp& find_op) {
  const auto output = std::ranges::find_if(
      op.body, [](const Statement& each) { return each.form == Form::kOut || each.form == Form::kOutShape; });
  if (expr.form == Expr::Form::kName && expr.name == output->name) return Link{};
  const Op* called = expr.form == Expr::Form::kCall ? find_op(expr.name) : nullptr;
  if (called == nullptr) {
    scope.resolve(expr);
    return expr;
  }
  std::vector<std::string> names;
  for (const Statement* argument : called->arguments()) names.push_back(argument->name);
  const auto is_named = [](const Expr& each) { return !each.keyword.empty(); };
  if (expr.children.size() != names.size() || std::ranges::any_of(expr.children, is_named)) {
    expr.where.fail(fmt::format("a law gives an op all its arguments, in order; write {}({})", expr.name,
                                fmt::join(names, ", ")));
  }
  Law::Step step{called};
  for (Expr& child : expr.children)
    step.arguments.push_back(law_term(std::move(child), law, op, scope, find_op));
  law.steps.push_back(std::move(step));
  return Link{static_cast<int>(law.steps.size())};
}

}  // namespace

Law check_law(const Statement& line, const Op& op, const Functions& functions, const FindOp& find_op) {
  if (op.is_opaque())
    line.where.fail(fmt::format("'{}' has no formula, so a law has no bound; give it one", op.name));
  Scope scope(functions);
  scope.declare_arguments(op);
  Law law{line.where, line.text};
  law.left = law_term(line.value, law, op, scope, find_op);
  law.right = law_term(line.extra.value(), law, op, scope, find_op);
  law.frame_size = scope.frame_size();
  return law;
}

void check_def(Declaration& def, const Functions& functions) {
  Scope scope(functions);
  for (const std::string& parameter : def.parameters) scope.declare(parameter, def.where);
  for (Statement& statement : def.body) {
    scope.resolve(statement.value);
    statement.slot =
        statement.form == Form::kLet ? scope.declare(statement.name, statement.where) : scope.unnamed();
  }
  def.frame_size = scope.frame_size();
}

void check_derivative(Declaration& derivative, const PrimitiveSignature& signature,
                      const Functions& functions) {
  const std::vector<std::string>& parameters = derivative.parameters;
  if (parameters.size() != signature.operands.size() + signature.attributes.size()) {
    derivative.where.fail(fmt::format("'{}' has {} parameters; name them all", derivative.name,
                                      signature.operands.size() + signature.attributes.size()));
  }
  Scope scope(functions);
  for (const std::string& parameter : parameters) scope.declare(parameter, derivative.where);
  scope.declare("result", derivative.where);
  scope.declare("grad", derivative.where);
  for (Statement& rule : derivative.body) {
    scope.resolve(rule.value);
    rule.slot = static_cast<int>(std::ranges::find(parameters, rule.name) - parameters.begin());
    if (rule.slot >= static_cast<int>(signature.operands.size())) {
      rule.where.fail(
          fmt::format("'{}' is no tensor operand of '{}'; name one that is", rule.name, derivative.name));
    }
  }
  derivative.frame_size = scope.frame_size();
}

void check_op(Op& op, const Functions& functions) {
  Scope scope(functions);
  for (Statement& statement : op.body) {
    const Form form = statement.form;
    const Reach from = form == Form::kDraw || form == Form::kArg ? Reach::kDrawing : Reach::kFormula;
    scope.resolve(statement.value, from);
    if (statement.extra) scope.resolve(*statement.extra, from);
    if (form == Form::kAccepted || form == Form::kAcceptedDerivative || form == Form::kDistribution) {
      statement.slot = output_slot(op, statement);
    } else if (form != Form::kCheck) {
      statement.slot = scope.declare(statement.name, statement.where, reach_of(form));
    }
  }
  const auto is_drawing = [](const Statement& each) { return each.form <= Form::kArg; };
  if (op.is_opaque() && std::ranges::count_if(op.body, is_drawing) + 1 != std::ssize(op.body))
    op.where.fail(
        fmt::format("op '{}' has an unknown output; keep only that and its 'draw' and 'arg' lines", op.name));
  if (!op.has_line(Form::kOut) && !op.has_line(Form::kOutShape) && !op.is_opaque())
    op.where.fail(fmt::format("op '{}' has no output; add a line like 'out y = FORMULA'", op.name));
  if (op.is_random() && !op.has_argument("seed"))
    op.where.fail(fmt::format("op '{}' is random, and has no seed; add 'arg seed: int(0..)'", op.name));
  op.frame_size = scope.frame_size();
}

static void resolve_arguments(Expr& call, Scope& scope, bool allows_inner_calls) {
  bool after_keyword = false;
  for (Expr& argument : call.children) {
    if (after_keyword && argument.keyword.empty())
      argument.where.fail("a plain argument follows a named one; move it forward");
    after_keyword = !argument.keyword.empty();
    if (allows_inner_calls && is_inner_call(argument)) {
      resolve_arguments(argument, scope, true);
    } else {
      scope.resolve(argument);
    }
  }
}

void check_rule(BindingRule& rule, const Op& op, const Functions& functions) {
  Scope scope(functions);
  scope.declare_arguments(op);
  resolve_arguments(rule.call, scope, !rule.applied);
  if (rule.applied) resolve_arguments(*rule.applied, scope, false);
  for (const std::string& name : rule.written) {
    if (!op.has_argument(name))
      rule.where.fail(fmt::format("'{}' is no argument of '{}'; name one after 'writing'", name, op.name));
  }
  if (rule.when) scope.resolve(*rule.when);
  rule.frame_size = scope.frame_size();
}

}  // namespace ulpfuzz
