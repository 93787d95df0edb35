#include "engine/spec/syntax.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"

namespace ulpfuzz {

std::string Location::text() const { return fmt::format("{}:{}", *file, line); }

void Location::fail(std::string_view message) const {
  throw UserError(fmt::format("{}: {}", text(), message));
}

bool calls(const Expr& expr, std::string_view function) {
  return (expr.form == Expr::Form::kCall && expr.name == function) ||
         std::ranges::any_of(expr.children, [&](const Expr& child) { return calls(child, function); });
}

}  // namespace ulpfuzz
