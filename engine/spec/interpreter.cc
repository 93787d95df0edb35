#include "engine/spec/interpreter.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/spec/operators.h"

namespace ulpfuzz {
namespace {

constexpr int kDeepestCalls = 32;
constexpr int kMostCalls = 200'000;

void spend(Context& context) {
  if (++context.calls > kMostCalls)
    throw Mistake("the description takes too many steps; use whole-array primitives");
}

Value call_def(const Declaration& def, Frame frame, Context& context) {
  if (++context.depth > kDeepestCalls) throw Mistake("calls nest too deeply; a def may not call itself");
  frame.resize(static_cast<std::size_t>(def.frame_size));
  for (const Statement& statement : def.body) {
    try {
      frame[statement.slot] = evaluate(statement.value, frame, context);
    } catch (const Mistake& mistake) {
      if (context.depth-- > 1) throw;
      throw Mistake(fmt::format("in {} ({}): {}", def.name, statement.where.text(), mistake.what()));
    }
  }
  --context.depth;
  return std::move(frame[def.body.back().slot]);
}

Value call(const Function& function, Value::List arguments, Context& context) {
  spend(context);
  if (arguments.size() < function.required ||
      (arguments.size() > function.parameters.size() && !function.is_variadic)) {
    throw Mistake(fmt::format("'{}' got {} arguments; pass ({})", function.name, arguments.size(),
                              fmt::join(function.parameters, ", ")));
  }
  if (arguments.size() < function.parameters.size()) arguments.resize(function.parameters.size());
  return function.def != nullptr ? call_def(*function.def, std::move(arguments), context)
                                 : function.builtin(context, arguments);
}

Value::List evaluate_items(const Expr& expr, Frame& frame, Context& context) {
  Value::List items;
  items.reserve(expr.children.size());
  for (const Expr& child : expr.children) {
    if (child.form != Expr::Form::kSplat) {
      items.push_back(evaluate(child, frame, context));
      continue;
    }
    for (Value& item : evaluate(child.children[0], frame, context).items()) items.push_back(std::move(item));
  }
  return items;
}

std::size_t nested_length(const Value::List& list) {
  std::size_t length = list.size();
  for (const Value& item : list) length += item.is<Value::List>() ? nested_length(item.as<Value::List>()) : 0;
  return length;
}

Value bounded_list(Value::List list) {
  if (nested_length(list) > kLongestList)
    throw Mistake(fmt::format("a list holds at most {} items; use a tensor", kLongestList));
  return {std::move(list)};
}

bool holds(const Expr& condition, Frame& frame, Context& context) {
  const Value value = evaluate(condition, frame, context);
  if (value.is<NodeId>()) throw Mistake("a tensor cannot be a condition; use where(condition, a, b), & or |");
  return value.as<bool>();
}

Value comprehend(const Expr& expr, Frame& frame, Context& context) {
  Value::List items;
  for (Value& item : evaluate(expr.children[1], frame, context).items()) {
    spend(context);
    frame[expr.slot] = std::move(item);
    if (expr.children.size() == 3 && !holds(expr.children[2], frame, context)) continue;
    items.push_back(evaluate(expr.children[0], frame, context));
  }
  return bounded_list(std::move(items));
}

Value subscript(Expr::Form form, const Value::List& parts) {
  if (parts[0].is<NodeId>()) throw Mistake("a tensor cannot be indexed with [ ]; use slice or gather");
  Value::List items = parts[0].items();
  const auto size = static_cast<std::int64_t>(items.size());
  const auto position = [&](const Value& index, std::int64_t missing) {
    if (index.is_none()) return missing;
    return index.integer() < 0 ? index.integer() + size : index.integer();
  };
  if (form == Expr::Form::kSlice) {
    const std::int64_t from = std::clamp<std::int64_t>(position(parts[1], 0), 0, size);
    return {
        Value::List(items.begin() + from, items.begin() + std::clamp(position(parts[2], size), from, size))};
  }
  const std::int64_t index = position(parts[1], size);
  if (index < 0 || index >= size) {
    throw Mistake(
        fmt::format("{} has no item {}; use an index inside it", value_text(parts[0]), value_text(parts[1])));
  }
  return std::move(items[index]);
}

Value operate(const Expr& expr, Frame& frame, Context& context) {
  const auto truth = [&](std::size_t child) { return holds(expr.children[child], frame, context); };
  if (expr.name == "not") return {!truth(0)};
  if (expr.name == "and") return {truth(0) && truth(1)};
  if (expr.name == "or") return {truth(0) || truth(1)};
  const Value left = evaluate(expr.children[0], frame, context);
  if (expr.children.size() == 1) return negate(left, context.graph);
  return apply_operator(expr.name, left, evaluate(expr.children[1], frame, context), context.graph);
}

}  // namespace

Value evaluate(const Expr& expr, Frame& frame, Context& context) {
  switch (expr.form) {
    case Expr::Form::kLiteral:
      return expr.literal;
    case Expr::Form::kName:
      return expr.function != nullptr ? Value{expr.function} : frame[expr.slot];
    case Expr::Form::kCall: {
      const Function* function =
          expr.function != nullptr ? expr.function : frame[expr.slot].as<const Function*>();
      return call(*function, evaluate_items(expr, frame, context), context);
    }
    case Expr::Form::kOperator:
      return operate(expr, frame, context);
    case Expr::Form::kChoice:
      return evaluate(expr.children[holds(expr.children[1], frame, context) ? 0 : 2], frame, context);
    case Expr::Form::kList:
      return bounded_list(evaluate_items(expr, frame, context));
    case Expr::Form::kComprehension:
      return comprehend(expr, frame, context);
    case Expr::Form::kIndex:
    case Expr::Form::kSlice:
      return subscript(expr.form, evaluate_items(expr, frame, context));
    case Expr::Form::kSplat:
      break;
  }
  throw Mistake("'*' spreads a list only inside a plain list; remove it");
}

}  // namespace ulpfuzz
