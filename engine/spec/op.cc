#include "engine/spec/op.h"

#include <algorithm>

namespace ulpfuzz {

std::vector<const Statement*> Op::arguments() const {
  std::vector<const Statement*> arguments;
  for (const Statement& statement : body) {
    if (statement.form == Statement::Form::kArg) arguments.push_back(&statement);
  }
  return arguments;
}

bool Op::has_reference() const {
  return std::any_of(body.begin(), body.end(), [](const Statement& statement) {
    return statement.form == Statement::Form::kOut || statement.form == Statement::Form::kCheck;
  });
}

bool Op::is_random() const {
  const auto is_seed = [](const Statement& each) {
    return each.form == Statement::Form::kArg && each.name == "seed";
  };
  return has_line(Statement::Form::kDistribution) ||
         (has_line(Statement::Form::kOutShape) && std::ranges::any_of(body, is_seed));
}

bool Op::has_line(Statement::Form form) const {
  return std::ranges::find(body, form, &Statement::form) != body.end();
}

}  // namespace ulpfuzz
