#include "engine/triage/check_words.h"

#include <fmt/format.h>

#include <map>

namespace ulpfuzz {
namespace {

using Written = std::optional<std::string>;

// How Python writes a function of the description language, by its name and its count of arguments.
const std::map<std::pair<std::string, std::size_t>, std::string> kPythonForms = {
    {{"matmul", 2}, "{0} @ {1}"},
    {{"adjoint", 1}, "{0}.mH"},
    {{"transpose", 1}, "{0}.mT"},
    {{"abs", 1}, "abs({0})"},
    {{"isnan", 1}, "isnan({0})"}};

// These functions only add a tolerance to their first argument.
bool is_tolerance(const Expr& expr) {
  return expr.name == "slack" || expr.name == "solved_for" || expr.name == "unless_overflown";
}

bool is_output_of(const Op& op, const std::string& name) {
  return std::ranges::any_of(op.body, [&](const Statement& line) {
    return line.name == name &&
           (line.form == Statement::Form::kOut || line.form == Statement::Form::kOutShape);
  });
}

Written python_for(const Expr& expr, const Op& op);

Written python_for_call(const Expr& call, const Op& op) {
  if (is_tolerance(call)) return python_for(call.children.front(), op);
  if (call.name == "eye" || call.name == "inverted_to") return "I";
  const auto form = kPythonForms.find({call.name, call.children.size()});
  if (form == kPythonForms.end()) return std::nullopt;
  const Written first = python_for(call.children.front(), op);
  const Written last = python_for(call.children.back(), op);
  if (!first || !last) return std::nullopt;
  return fmt::format(fmt::runtime(form->second), *first, *last);
}

// Returns nothing if the expression needs a helper or a variable that only the description has.
Written python_for(const Expr& expr, const Op& op) {
  if (expr.form == Expr::Form::kLiteral) return value_text(expr.literal);
  if (expr.form == Expr::Form::kCall) return python_for_call(expr, op);
  if (expr.form == Expr::Form::kName && (op.has_argument(expr.name) || is_output_of(op, expr.name)))
    return expr.name;
  if (expr.form != Expr::Form::kOperator || expr.children.size() != 2) return std::nullopt;
  const Written left = python_for(expr.children.front(), op);
  const Written right = python_for(expr.children.back(), op);
  if (!left || !right) return std::nullopt;
  return fmt::format("({} {} {})", *left, expr.name, *right);
}

std::string outputs_read_by(const TestCase& test, const Check& check) {
  const std::vector<bool> is_read = test.formula.graph.needed_by({check.left, check.right});
  std::vector<std::string> names;
  for (const Output& output : test.formula.outputs) {
    if (output.observed && is_read[output.observed.index]) names.push_back(output.name);
  }
  return names.empty() || test.formula.outputs.size() == 1 ? "the result"
                                                           : fmt::format("{}", fmt::join(names, " and "));
}

Written stated_check(const Statement& line, const Op& op) {
  const Written left = python_for(line.value, op);
  if (!left || !line.extra) return std::nullopt;
  if (line.extra->form == Expr::Form::kCall && line.extra->name.ends_with("triangle_of"))
    return fmt::format("returns {} that is not {}triangular", *left,
                       line.extra->name.starts_with("unit") ? "unit " : "");
  const Written right = python_for(*line.extra, op);
  if (!right) return std::nullopt;
  return *right == "true" ? "breaks " + *left : fmt::format("breaks {} = {}", *left, *right);
}

}  // namespace

std::string check_words(const TestCase& test, const Check& check) {
  const Op& op = *test.drawn.steps.back().op;
  const auto line = std::ranges::find_if(op.body, [&](const Statement& each) {
    return each.form == Statement::Form::kCheck && each.text == check.text;
  });
  const Written stated = line == op.body.end() ? std::nullopt : stated_check(*line, op);
  return stated.value_or(
      fmt::format("gets {} wrong, by the check in its reproducer", outputs_read_by(test, check)));
}

}  // namespace ulpfuzz
