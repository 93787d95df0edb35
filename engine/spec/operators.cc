#include "engine/spec/operators.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

using enum Primitive;

std::optional<std::int64_t> integer_arithmetic(std::string_view symbol, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (symbol == "//" || symbol == "%") {
    if (b <= 0) throw Mistake("integer division needs a positive divisor; guard it with 'if'");
    const bool rounds_up = a % b < 0;
    result = symbol == "%" ? a % b + (rounds_up ? b : 0) : a / b - (rounds_up ? 1 : 0);
  } else {
    return std::nullopt;
  }
  if (overflows) throw Mistake("an integer overflows 64 bits; write it as a float");
  return result;
}

std::optional<bool> comparison(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "==" || symbol == "!=") {
    return (a.is_number() && b.is_number() ? a.number() == b.number() : a == b) == (symbol == "==");
  }
  if (symbol == "<") return a.number() < b.number();
  if (symbol == "<=") return a.number() <= b.number();
  if (symbol == ">") return a.number() > b.number();
  if (symbol == ">=") return a.number() >= b.number();
  return std::nullopt;
}

NodeId formula_step(std::string_view symbol, const Value& a, const Value& b, Graph& graph) {
  constexpr std::array<std::pair<std::string_view, Primitive>, 11> kPlain = {{
      {"+", kAdd},
      {"-", kSub},
      {"*", kMul},
      {"/", kDiv},
      {"**", kPow},
      {"//", kFloorDivide},
      {"%", kRemainder},
      {"&", kBitAnd},
      {"|", kBitOr},
      {"<", kLess},
      {"==", kEqual},
  }};
  for (const auto& [text, primitive] : kPlain) {
    if (text == symbol) return graph.apply(primitive, {a, b});
  }
  if (symbol == ">") return graph.apply(kLess, {b, a});
  const Value equal{graph.apply(kEqual, {a, b})};
  if (symbol == "!=") return graph.apply(kBitXor, {equal, {true}});
  return graph.apply(kBitOr, {{formula_step(symbol.substr(0, 1), a, b, graph)}, equal});
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& a, const Value& b, Graph& graph) {
  if (symbol == "..") return {Range{a.is_none() ? 0 : a.integer(), b.is_none() ? Range::kOpen : b.integer()}};
  if (symbol == "in") {
    Value::List made;
    const Value::List& items = b.items(made);
    return {std::find(items.begin(), items.end(), a) != items.end()};
  }
  if (a.is<std::int64_t>() && b.is<std::int64_t>()) {
    if (const auto result = integer_arithmetic(symbol, a.integer(), b.integer())) return {*result};
  }
  if (a.is_none() || b.is_none() || !(a.is<NodeId>() || b.is<NodeId>())) {
    if (const auto result = comparison(symbol, a, b)) return {*result};
  }
  return {formula_step(symbol, a, b, graph)};
}

Value negate(const Value& value, Graph& graph) {
  if (value.is<std::int64_t>()) return apply_operator("-", {std::int64_t{0}}, value, graph);
  if (value.is<double>()) return {-value.as<double>()};
  return {graph.apply(kNeg, {value})};
}

}  // namespace ulpfuzz
