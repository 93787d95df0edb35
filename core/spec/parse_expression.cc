#include "core/spec/parse_expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ulpfuzz {
namespace {

// Bounds the depth of the tree, and with it the stack of everything that walks the tree.
constexpr int kDeepestNesting = 200;

constexpr std::array<std::string_view, 10> kKeywords = {"if", "else", "for",  "in",   "and",
                                                        "or", "not",  "also", "when", "because"};

enum Level : int { kOr = 1, kAnd, kNot, kCompare, kRange, kPipe, kAmpersand, kPlus, kTimes, kMinus, kPower };

int level_of(std::string_view symbol) {
  constexpr std::array<std::pair<std::string_view, int>, 20> kLevels = {{
      {"or", kOr},      {"and", kAnd},   {"==", kCompare},  {"!=", kCompare}, {"<", kCompare},
      {"<=", kCompare}, {">", kCompare}, {">=", kCompare},  {"in", kCompare}, {"not", kCompare},
      {"..", kRange},   {"|", kPipe},    {"&", kAmpersand}, {"+", kPlus},     {"-", kPlus},
      {"*", kTimes},    {"/", kTimes},   {"//", kTimes},    {"%", kTimes},    {"**", kPower},
  }};
  for (const auto& [text, level] : kLevels) {
    if (text == symbol) return level;
  }
  return 0;
}

bool is_name(const Token& token) {
  return token.form == Token::Form::kName && std::ranges::find(kKeywords, token.text) == kKeywords.end();
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Tokens& tokens) : tokens_(tokens) {}

  Expr arguments() { return call(leaf(Expr::Form::kCall), 0); }

  Expr expression(int depth) {
    Expr value = binary(kOr, depth + 1);
    if (!tokens_.accept("if")) return value;
    Expr choice = node(Expr::Form::kChoice, "", std::move(value));
    choice.children.push_back(binary(kOr, depth + 1));
    tokens_.expect("else", "to finish 'A if CONDITION else B'");
    choice.children.push_back(expression(depth + 1));
    return choice;
  }

 private:
  [[nodiscard]] Expr leaf(Expr::Form form, std::string name = {}) const {
    return {form, tokens_.where(), std::move(name)};
  }

  static Expr node(Expr::Form form, std::string name, Expr first) {
    Expr made{form, first.where, std::move(name)};
    made.children.push_back(std::move(first));
    return made;
  }

  void limit(int depth) const {
    if (depth > kDeepestNesting) {
      tokens_.where().fail(fmt::format("this expression nests past the limit of {}; name its parts with let",
                                       kDeepestNesting));
    }
  }

  Expr binary(int lowest, int depth) {
    Expr left = prefixed(depth);
    for (int level = 0; (level = level_of(tokens_.peek().text)) >= lowest;) {
      limit(++depth);
      const bool negated = tokens_.accept("not");
      if (negated && !tokens_.at("in")) tokens_.fail("'in' after 'not'");
      left = node(Expr::Form::kOperator, std::string(tokens_.take().text), std::move(left));
      const bool is_open = level == kRange && (tokens_.at(")") || tokens_.at(","));
      left.children.push_back(is_open ? leaf(Expr::Form::kLiteral)
                                      : binary(level == kPower ? kMinus : level + 1, depth));
      if (negated) left = node(Expr::Form::kOperator, "not", std::move(left));
    }
    return left;
  }

  Expr prefixed(int depth) {
    limit(depth);
    if (tokens_.accept("not")) return node(Expr::Form::kOperator, "not", binary(kNot, depth + 1));
    if (tokens_.accept("-")) return node(Expr::Form::kOperator, "-", binary(kMinus, depth + 1));
    if (tokens_.accept("..")) {
      Expr range = node(Expr::Form::kOperator, "..", leaf(Expr::Form::kLiteral));
      range.children.push_back(binary(kRange + 1, depth + 1));
      return range;
    }
    Expr value = primary(depth);
    while (tokens_.accept("[")) value = subscript(std::move(value), ++depth);
    return value;
  }

  Expr subscript(Expr list, int depth) {
    limit(depth);
    Expr access = node(Expr::Form::kIndex, "", std::move(list));
    access.children.push_back(tokens_.at(":") ? leaf(Expr::Form::kLiteral) : expression(depth));
    if (tokens_.accept(":")) {
      access.form = Expr::Form::kSlice;
      access.children.push_back(tokens_.at("]") ? leaf(Expr::Form::kLiteral) : expression(depth));
    }
    tokens_.expect("]", "to close the index");
    return access;
  }

  Expr primary(int depth) {
    if (tokens_.peek().form == Token::Form::kLiteral) {
      Expr literal = leaf(Expr::Form::kLiteral);
      literal.literal = tokens_.take().literal;
      return literal;
    }
    if (tokens_.accept("(")) {
      Expr inner = expression(depth);
      tokens_.expect(")", "to close the parenthesis");
      return inner;
    }
    if (tokens_.at("[")) return list(depth);
    if (!is_name(tokens_.peek())) tokens_.fail("a value");
    Expr name = leaf(Expr::Form::kName, std::string(tokens_.peek().text));
    tokens_.take();
    return tokens_.accept("(") ? call(std::move(name), depth) : name;
  }

  Expr call(Expr callee, int depth) {
    callee.form = Expr::Form::kCall;
    while (!tokens_.accept(")")) {
      std::string keyword;
      if (tokens_.at("=", 1)) {
        keyword = parse_name(tokens_, "for the argument");
        tokens_.take();
      }
      callee.children.push_back(expression(depth));
      callee.children.back().keyword = std::move(keyword);
      if (!tokens_.at(")")) tokens_.expect(",", "or ')' after the argument");
    }
    return callee;
  }

  Expr list(int depth) {
    Expr made = leaf(Expr::Form::kList);
    tokens_.take();
    while (!tokens_.accept("]")) {
      made.children.push_back(tokens_.accept("*") ? node(Expr::Form::kSplat, "", expression(depth))
                                                  : expression(depth));
      if (made.children.size() == 1 && tokens_.accept("for")) return comprehension(std::move(made), depth);
      if (!tokens_.at("]")) tokens_.expect(",", "or ']' after the item");
    }
    return made;
  }

  Expr comprehension(Expr made, int depth) {
    made.form = Expr::Form::kComprehension;
    made.name = parse_name(tokens_, "after 'for'");
    tokens_.expect("in", "to finish '[ITEM for NAME in LIST]'");
    made.children.push_back(binary(kOr, depth + 1));
    if (tokens_.accept("if")) made.children.push_back(binary(kOr, depth + 1));
    tokens_.expect("]", "to close the list");
    return made;
  }

  Tokens& tokens_;
};

}  // namespace

Expr parse_expression(Tokens& tokens) { return ExpressionParser(tokens).expression(0); }

Expr parse_arguments(Tokens& tokens) { return ExpressionParser(tokens).arguments(); }

std::string parse_name(Tokens& tokens, std::string_view purpose) {
  if (!is_name(tokens.peek()) || tokens.peek().text.find('.') != std::string_view::npos) {
    tokens.fail(fmt::format("a name {}", purpose));
  }
  return std::string(tokens.take().text);
}

}  // namespace ulpfuzz
