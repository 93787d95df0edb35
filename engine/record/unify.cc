#include "engine/record/unify.h"

#include <algorithm>

#include "engine/spec/interpreter.h"

namespace ulpfuzz {
namespace {

// Inside a def, its parameters are the arguments of its call.
struct Caller {
  const Expr& call;
  const Caller* outer;
};

bool unify_in(const Expr& expr, const Value& value, KnownArguments& known, const Caller* caller);

bool unify_name(const Expr& name, const Value& value, KnownArguments& known, const Caller* caller) {
  if (name.function != nullptr) return false;
  if (caller != nullptr)
    return name.slot < std::ssize(caller->call.children) &&
           unify_in(caller->call.children[name.slot], value, known, caller->outer);
  if (name.slot >= std::ssize(known)) return false;
  if (!known[name.slot]) known[name.slot] = value;
  return true;
}

// Items come in order, as in `plane[0], plane[1]`.
bool unify_item(const Expr& expr, const Value& value, KnownArguments& known) {
  const Expr& list = expr.children[0];
  if (list.form != Expr::Form::kName || list.function != nullptr || list.slot >= std::ssize(known))
    return false;
  const Value so_far = known[list.slot].value_or(list_of({}));
  if (!so_far.is<Value::List>() ||
      expr.children[1].literal != Value{static_cast<std::int64_t>(so_far.items().size())})
    return false;
  Value::List items = so_far.items();
  items.push_back(value.is<Value::List>() && value.items().size() == 1 ? value.items().front() : value);
  known[list.slot] = {std::move(items)};
  return true;
}

bool unify_in(const Expr& expr, const Value& value, KnownArguments& known, const Caller* caller) {
  switch (expr.form) {
    case Expr::Form::kName:
      return unify_name(expr, value, known, caller);
    case Expr::Form::kChoice:
      return unify_in(expr.children[2], value, known, caller) ||
             unify_in(expr.children[0], value, known, caller);
    case Expr::Form::kIndex:
      return caller == nullptr && unify_item(expr, value, known);
    case Expr::Form::kCall: {
      const Caller inner{expr, caller};
      return expr.function != nullptr && expr.function->def != nullptr &&
             unify_in(expr.function->def->body.back().value, value, known, &inner);
    }
    case Expr::Form::kList: {
      const auto* items = std::get_if<Value::List>(&value.held);
      if (items == nullptr || items->size() != expr.children.size()) return false;
      for (std::size_t i = 0; i < items->size(); ++i) unify_in(expr.children[i], (*items)[i], known, caller);
      return true;
    }
    default:
      return false;
  }
}

}  // namespace

bool unify(const Expr& expr, const Value& value, KnownArguments& known) {
  return unify_in(expr, value, known, nullptr);
}

}  // namespace ulpfuzz
