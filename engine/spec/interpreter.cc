#include "engine/spec/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/spec/operators.h"

namespace ulpfuzz {
namespace {

constexpr int kDeepestCalls = 32;
constexpr int kMostCalls = 200'000;

void spend(Context& context) {
  if (++context.calls > kMostCalls)
    throw TooManySteps("the description takes too many steps; use whole-array primitives");
}

// Evaluates with no copy of a variable or a constant. Any other value is put into `made`.
const Value& peek(const Expr& expr, Frame& frame, Context& context, Value& made) {
  if (expr.form == Expr::Form::kLiteral) return expr.literal;
  if (expr.form == Expr::Form::kName && expr.function == nullptr) return frame[expr.slot];
  return made = evaluate(expr, frame, context);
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
  if (function.constant) return *function.constant;
  if (arguments.size() < function.parameters.size()) arguments.resize(function.parameters.size());
  return function.def != nullptr ? call_def(*function.def, std::move(arguments), context)
                                 : function.builtin(context, arguments);
}

Value::List take_items(Value value) {
  return value.is<Value::List>() ? std::move(std::get<Value::List>(value.held)) : value.items();
}

Value::List evaluate_items(const Expr& expr, Frame& frame, Context& context, std::size_t room = 0) {
  Value::List items;
  items.reserve(std::max(expr.children.size(), room));
  for (const Expr& child : expr.children) {
    if (child.form != Expr::Form::kSplat) {
      items.push_back(evaluate(child, frame, context));
      continue;
    }
    Value::List spread = take_items(evaluate(child.children[0], frame, context));
    items.insert(items.end(), std::move_iterator(spread.begin()), std::move_iterator(spread.end()));
  }
  return items;
}

std::size_t nested_length(const Value::List& list) {
  std::size_t length = list.size();
  for (const Value& item : list) length += item.is<Value::List>() ? nested_length(item.as<Value::List>()) : 0;
  return length;
}

void require_short(std::size_t length) {
  if (length > kLongestList)
    throw Mistake(fmt::format("a list holds at most {} items; use a tensor", kLongestList));
}

Value bounded_list(Value::List list) {
  require_short(nested_length(list));
  return {std::move(list)};
}

bool holds(const Expr& condition, Frame& frame, Context& context) {
  Value made;
  const Value& value = peek(condition, frame, context, made);
  if (value.is<NodeId>()) throw Mistake("a tensor cannot be a condition; use where(condition, a, b), & or |");
  return value.as<bool>();
}

Value comprehend(const Expr& expr, Frame& frame, Context& context) {
  // The results take the places of the items that are used up.
  Value::List items = take_items(evaluate(expr.children[1], frame, context));
  std::size_t kept = 0;
  for (Value& item : items) {
    spend(context);
    frame[expr.slot] = std::move(item);
    if (expr.children.size() == 3 && !holds(expr.children[2], frame, context)) continue;
    items[kept++] = evaluate(expr.children[0], frame, context);
  }
  items.resize(kept);
  return bounded_list(std::move(items));
}

Value subscript(const Expr& expr, Frame& frame, Context& context) {
  Value made;
  const Value& whole = peek(expr.children[0], frame, context, made);
  const Value first = evaluate(expr.children[1], frame, context);
  if (whole.is<NodeId>()) throw Mistake("a tensor cannot be indexed with [ ]; use slice or gather");
  Value::List made_items;
  const Value::List& items = whole.items(made_items);
  const std::int64_t size = std::ssize(items);
  const auto position = [&](const Value& index, std::int64_t missing) {
    if (index.is_none()) return missing;
    return index.integer() < 0 ? index.integer() + size : index.integer();
  };
  if (expr.form == Expr::Form::kSlice) {
    const std::int64_t from = std::clamp<std::int64_t>(position(first, 0), 0, size);
    const std::int64_t to = position(evaluate(expr.children[2], frame, context), size);
    return {Value::List(items.begin() + from, items.begin() + std::clamp(to, from, size))};
  }
  const std::int64_t index = position(first, size);
  if (index < 0 || index >= size) {
    throw Mistake(
        fmt::format("{} has no item {}; use an index inside it", value_text(whole), value_text(first)));
  }
  return items[index];
}

Value operate(const Expr& expr, Frame& frame, Context& context) {
  const std::string_view symbol = expr.name;
  const auto truth = [&](std::size_t child) { return holds(expr.children[child], frame, context); };
  if (symbol == "not") return {!truth(0)};
  if (symbol == "and") return {truth(0) && truth(1)};
  if (symbol == "or") return {truth(0) || truth(1)};
  std::array<Value, 2> made;
  const Value& left = peek(expr.children[0], frame, context, made[0]);
  if (expr.children.size() == 1) return negate(left, context.graph);
  return apply_operator(symbol, left, peek(expr.children[1], frame, context, made[1]), context.graph);
}

std::optional<Value> constant_in(const Expr& expr) {
  if (expr.form == Expr::Form::kLiteral) return expr.literal;
  if (expr.form == Expr::Form::kCall && expr.function != nullptr) return expr.function->constant;
  if (expr.form != Expr::Form::kList) return std::nullopt;
  Value::List items;
  for (const Expr& child : expr.children) {
    const bool spreads = child.form == Expr::Form::kSplat;
    const std::optional<Value> value = constant_in(spreads ? child.children[0] : child);
    if (!value || (spreads && !value->is<Value::List>())) return std::nullopt;
    const Value::List more = spreads ? value->items() : Value::List{*value};
    items.insert(items.end(), more.begin(), more.end());
    // A call then says what is wrong.
    if (nested_length(items) > kLongestList) return std::nullopt;
  }
  return Value{std::move(items)};
}

}  // namespace

std::optional<Value> constant_of(const Declaration& def) {
  return def.parameters.empty() && def.body.size() == 1 ? constant_in(def.body[0].value) : std::nullopt;
}

Value accumulate(Context& context, const Value::List& arguments) {
  const Function& step = *arguments[0].as<const Function*>();
  // Only a def counts towards the limit on nested calls.
  if (step.def == nullptr) throw Mistake(fmt::format("'{}' is no def; wrap it in one", step.name));
  context.graph.set_recurrent();
  Value::List states;
  std::size_t length = 0;
  for (Value& item : arguments[2].items()) {
    Value::List given = {states.empty() ? arguments[1] : states.back(), std::move(item)};
    given.insert(given.end(), arguments.begin() + 3, arguments.end());
    states.push_back(call(step, std::move(given), context));
    require_short(length += nested_length({states.back()}));
  }
  return {std::move(states)};
}

Value evaluate(const Expr& expr, Frame& frame, Context& context) {
  switch (expr.form) {
    case Expr::Form::kLiteral:
      return expr.literal;
    case Expr::Form::kName:
      return expr.function != nullptr ? Value{expr.function} : frame[expr.slot];
    case Expr::Form::kCall: {
      const Function* function =
          expr.function != nullptr ? expr.function : frame[expr.slot].as<const Function*>();
      // A def's arguments grow into its frame.
      const int room = function->def != nullptr && !function->constant ? function->def->frame_size : 0;
      return call(*function, evaluate_items(expr, frame, context, room), context);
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
      return subscript(expr, frame, context);
    case Expr::Form::kSplat:
      break;
  }
  throw Mistake("'*' spreads a list only inside a plain list; remove it");
}

}  // namespace ulpfuzz
