#include "core/spec/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ulpfuzz {
namespace {

constexpr int kDeepestCalls = 32;
constexpr int kMostCalls = 200'000;

void spend(Context& context) {
  if (++context.calls > kMostCalls)
    throw TooManySteps("the description takes too many steps; use whole-array primitives");
}

// Evaluates `expr` without copying a variable or a literal. Any other value is stored in `made`.
inline const Value& peek(const Expr& expr, Frame& frame, Context& context, Value& made) {
  if (expr.form == Expr::Form::kLiteral) return expr.literal;
  if (expr.form == Expr::Form::kName && expr.function == nullptr) return frame[expr.slot];
  return made = evaluate(expr, frame, context);
}

Value call_def(const Declaration& def, Frame& frame, Context& context) {
  if (++context.depth > kDeepestCalls) throw SpecError("calls nest too deeply; a def may not call itself");
  frame.resize(static_cast<std::size_t>(def.frame_size));
  for (const Statement& statement : def.body) {
    try {
      frame[statement.slot] = evaluate(statement.value, frame, context);
    } catch (const SpecError& error) {
      if (context.depth-- > 1) throw;
      throw SpecError(fmt::format("in {} ({}): {}", def.name, statement.where.text(), error.what()));
    }
  }
  --context.depth;
  return std::move(frame[def.body.back().slot]);
}

Value call(const Function& function, Value::List&& arguments, Context& context) {
  spend(context);
  if (arguments.size() < function.required ||
      (arguments.size() > function.parameters.size() && !function.is_variadic)) {
    throw SpecError(fmt::format("'{}' got {} arguments; pass ({})", function.name, arguments.size(),
                                fmt::join(function.parameters, ", ")));
  }
  if (function.constant) return *function.constant;
  if (arguments.size() < function.parameters.size()) arguments.resize(function.parameters.size());
  return function.def != nullptr ? call_def(*function.def, arguments, context)
                                 : function.builtin(context, arguments);
}

Value::List evaluate_items(const Expr& expr, Frame& frame, Context& context, std::size_t room = 0) {
  Value::List items;
  items.reserve(std::max(expr.children.size(), room));
  for (const Expr& child : expr.children) {
    if (child.form == Expr::Form::kLiteral ||
        (child.form == Expr::Form::kName && child.function == nullptr)) {
      items.push_back(child.form == Expr::Form::kLiteral ? child.literal : frame[child.slot]);
      continue;
    }
    if (child.form != Expr::Form::kSplat) {
      items.push_back(evaluate(child, frame, context));
      continue;
    }
    Value made;
    Value::List made_items;
    const Value::List& spread = peek(child.children[0], frame, context, made).items(made_items);
    items.insert(items.end(), spread.begin(), spread.end());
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
    throw SpecError(fmt::format("a list holds at most {} items; use a tensor", kLongestList));
}

Value bounded_list(Value::List list) {
  require_short(nested_length(list));
  return {std::move(list)};
}

bool holds(const Expr& condition, Frame& frame, Context& context) {
  Value made;
  const Value& value = peek(condition, frame, context, made);
  if (value.is<NodeId>())
    throw SpecError("a tensor cannot be a condition; use where(condition, a, b), & or |");
  return value.as<bool>();
}

Value comprehend(const Expr& expr, Frame& frame, Context& context) {
  // Results overwrite the items that have been consumed, which saves a second list.
  Value::List items = evaluate(expr.children[1], frame, context).items();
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
  Value made_first;
  const Value& first = peek(expr.children[1], frame, context, made_first);
  if (whole.is<NodeId>()) throw SpecError("a tensor cannot be indexed with [ ]; use slice or gather");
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
    throw SpecError(
        fmt::format("{} has no item {}; use an index inside it", value_text(whole), value_text(first)));
  }
  return items[index];
}

// An operator's first two letters, which tell it from every other. Comparing these costs less than strings
// do.
using Opcode = unsigned;
constexpr Opcode opcode(const char* symbol) {
  return static_cast<unsigned char>(symbol[0]) | static_cast<Opcode>(static_cast<unsigned char>(symbol[1]))
                                                     << 8U;
}

std::optional<std::int64_t> integer_arithmetic(Opcode code, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflows = false;
  if (code == opcode("+")) {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (code == opcode("-")) {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (code == opcode("*")) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (code == opcode("//") || code == opcode("%")) {
    if (b <= 0) throw SpecError("integer division needs a positive divisor; guard it with 'if'");
    const bool rounds_up = a % b < 0;
    result = code == opcode("%") ? a % b + (rounds_up ? b : 0) : a / b - (rounds_up ? 1 : 0);
  } else {
    return std::nullopt;
  }
  if (overflows) throw SpecError("an integer overflows 64 bits; write it as a float");
  return result;
}

bool are_equal(const Value& a, const Value& b) {
  if (a.is<std::int64_t>() && b.is<std::int64_t>()) return a.integer() == b.integer();
  return a.is_number() && b.is_number() ? a.number() == b.number() : a == b;
}

std::optional<bool> comparison(Opcode code, const Value& a, const Value& b) {
  if (code == opcode("==")) return are_equal(a, b);
  if (code == opcode("!=")) return !are_equal(a, b);
  if (code == opcode("<")) return a.number() < b.number();
  if (code == opcode("<=")) return a.number() <= b.number();
  if (code == opcode(">")) return a.number() > b.number();
  if (code == opcode(">=")) return a.number() >= b.number();
  return std::nullopt;
}

NodeId formula_step(Opcode code, const Value& a, const Value& b, Graph& graph) {
  using enum Primitive;
  static constexpr std::array<std::pair<Opcode, Primitive>, 11> kPlain = {{
      {opcode("+"), kAdd},
      {opcode("-"), kSub},
      {opcode("*"), kMul},
      {opcode("/"), kDiv},
      {opcode("**"), kPow},
      {opcode("//"), kFloorDivide},
      {opcode("%"), kRemainder},
      {opcode("&"), kBitAnd},
      {opcode("|"), kBitOr},
      {opcode("<"), kLess},
      {opcode("=="), kEqual},
  }};
  for (const auto& [plain, primitive] : kPlain) {
    if (plain == code) return graph.apply(primitive, {a, b});
  }
  if (code == opcode(">")) return graph.apply(kLess, {b, a});
  const Value equal{graph.apply(kEqual, {a, b})};
  if (code == opcode("!=")) return graph.apply(kBitXor, {equal, {true}});
  const Opcode strict = code == opcode("<=") ? opcode("<") : opcode(">");
  return graph.apply(kBitOr, {{formula_step(strict, a, b, graph)}, equal});
}

// Integers compute at once, as Python's do. Arithmetic on anything else is a step of the formula, with its
// rounding.
Value apply_operator(Opcode code, const Value& a, const Value& b, Graph& graph) {
  if (code == opcode(".."))
    return {Range{a.is_none() ? 0 : a.integer(), b.is_none() ? Range::kOpen : b.integer()}};
  if (code == opcode("in")) {
    Value::List made;
    const Value::List& items = b.items(made);
    return {std::ranges::find(items, a) != items.end()};
  }
  if (a.is<std::int64_t>() && b.is<std::int64_t>()) {
    if (const auto result = integer_arithmetic(code, a.integer(), b.integer())) return {*result};
  }
  if (a.is_none() || b.is_none() || !(a.is<NodeId>() || b.is<NodeId>())) {
    if (const auto result = comparison(code, a, b)) return {*result};
  }
  return {formula_step(code, a, b, graph)};
}

Value negate(const Value& value, Graph& graph) {
  if (value.is<std::int64_t>()) return apply_operator(opcode("-"), {std::int64_t{0}}, value, graph);
  if (value.is<double>()) return {-value.as<double>()};
  return {graph.apply(Primitive::kNeg, {value})};
}

Value operate(const Expr& expr, Frame& frame, Context& context) {
  const Opcode code = opcode(expr.name.c_str());
  const auto reference = [&](std::size_t child) { return holds(expr.children[child], frame, context); };
  if (code == opcode("not")) return {!reference(0)};
  if (code == opcode("and")) return {reference(0) && reference(1)};
  if (code == opcode("or")) return {reference(0) || reference(1)};
  Value made_left;
  Value made_right;
  const Value& left = peek(expr.children[0], frame, context, made_left);
  if (expr.children.size() == 1) return negate(left, context.graph);
  return apply_operator(code, left, peek(expr.children[1], frame, context, made_right), context.graph);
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
    // Leave the def unfolded, so that calling it reports the error.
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
  if (step.def == nullptr) throw SpecError(fmt::format("'{}' is no def; wrap it in one", step.name));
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
      if (function->constant && expr.children.empty()) return *function->constant;
      // Reserve the whole frame, since the list of arguments becomes the def's frame.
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
  throw SpecError("'*' spreads a list only inside a plain list; remove it");
}

}  // namespace ulpfuzz
