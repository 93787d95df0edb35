#include "core/spec/lexer.h"

#include <fmt/format.h>

#include <cctype>

#include "core/base/read_number.h"

namespace ulpfuzz {
namespace {

bool is_digit(std::string_view text, std::size_t at) {
  return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

bool starts_name(std::string_view text, std::size_t at) {
  return at < text.size() && (text[at] == '_' || std::isalpha(static_cast<unsigned char>(text[at])) != 0);
}

Token read_name(std::string_view rest) {
  std::size_t end = 1;
  while (starts_name(rest, end) || is_digit(rest, end) || (starts_name(rest, end + 1) && rest[end] == '.'))
    ++end;
  const std::string_view text = rest.substr(0, end);
  if (text == "true" || text == "false") return {Token::Form::kLiteral, text, {text == "true"}};
  return {text == "none" ? Token::Form::kLiteral : Token::Form::kName, text};
}

template <class T>
Token number_token(std::string_view text, const Location& where) {
  T value{};
  if (read_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) {
    where.fail(fmt::format("the number {} does not fit in 64 bits; use one that does", one_line(text, 40)));
  }
  return {Token::Form::kLiteral, text, {value}};
}

Token read_number(std::string_view rest, const Location& where) {
  const auto after_digits = [&](std::size_t at) {
    return std::min(rest.size(), rest.find_first_not_of("0123456789", at));
  };
  const std::size_t whole = after_digits(0);
  std::size_t end = whole;
  if (is_digit(rest, end + 1) && rest[end] == '.') end = after_digits(end + 1);
  if (end + 1 < rest.size() && (rest[end] == 'e' || rest[end] == 'E')) {
    const std::size_t digits = end + (rest[end + 1] == '-' || rest[end + 1] == '+' ? 2 : 1);
    if (is_digit(rest, digits)) end = after_digits(digits);
  }
  const std::string_view text = rest.substr(0, end);
  return end == whole ? number_token<std::int64_t>(text, where) : number_token<double>(text, where);
}

Token read_string(std::string_view rest, const Location& where) {
  const std::size_t end = rest.find_first_of(std::string{rest.front(), '\n'}, 1);
  if (end == std::string_view::npos || rest[end] == '\n')
    where.fail("this string never ends; close it on the same line");
  return {Token::Form::kLiteral, rest.substr(0, end + 1), {std::string(rest.substr(1, end - 1))}};
}

Token read_token(std::string_view rest, const Location& where) {
  if (starts_name(rest, rest.front() == '.' ? 1 : 0)) return read_name(rest);
  if (is_digit(rest, 0)) return read_number(rest, where);
  if (rest.front() == '"' || rest.front() == '\'') return read_string(rest, where);
  if (rest.front() == '\n') return {Token::Form::kNewline, rest.substr(0, 1)};
  for (const std::string_view pair : {"..", "==", "!=", "<=", ">=", "//", "**"}) {
    if (rest.starts_with(pair)) return {Token::Form::kSymbol, rest.substr(0, 2)};
  }
  if (std::string_view("()[]{},:=~+-*/%<>&|").find(rest.front()) == std::string_view::npos) {
    where.fail(fmt::format("unexpected character at '{}'; remove it, or start a comment with #",
                           one_line(rest, 12)));
  }
  return {Token::Form::kSymbol, rest.substr(0, 1)};
}

// The length of the blank or comment at the front of `rest`. Editors paste no-break spaces too.
std::size_t blank_length(std::string_view rest) {
  if (rest.front() == '#') return std::min(rest.size(), rest.find('\n'));
  if (rest.starts_with("\xc2\xa0")) return 2;
  return std::string_view(" \t\r\f\x1a").find(rest.front()) == std::string_view::npos ? 0 : 1;
}

}  // namespace

Tokens::Tokens(std::string_view source, const std::string& file)
    : file_(std::make_shared<std::string>(file)) {
  Location where{file_, 1};
  std::vector<Token> open;
  const auto refuse_open = [&] {
    if (open.empty()) return;
    Location{file_, open.back().line}.fail(
        fmt::format("this '{}' is never closed; close it", open.back().text));
  };
  while (!source.empty()) {
    if (const std::size_t blank = blank_length(source); blank > 0) {
      source.remove_prefix(blank);
      continue;
    }
    Token token = read_token(source, where);
    token.line = where.line;
    source.remove_prefix(token.text.size());
    if (token.text == "(" || token.text == "[") open.push_back(token);
    if ((token.text == ")" || token.text == "]") && !open.empty()) open.pop_back();
    if (token.text == "}") refuse_open();
    if (token.form == Token::Form::kNewline) {
      ++where.line;
      if (!open.empty() || tokens_.empty() || tokens_.back().text == "," || tokens_.back().text == "=")
        continue;
    }
    tokens_.push_back(std::move(token));
  }
  refuse_open();
  tokens_.push_back({Token::Form::kEnd, source, {}, tokens_.empty() ? 1 : tokens_.back().line});
}

const Token& Tokens::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool Tokens::at(std::string_view text, std::size_t ahead) const { return peek(ahead).text == text; }

std::string_view Tokens::source_since(const Token& first) const {
  const std::string_view last = tokens_[next_ - 1].text;
  return {first.text.data(), last.data() + last.size()};
}

const Token& Tokens::take() {
  const Token& token = peek();
  if (token.form != Token::Form::kEnd) ++next_;
  return token;
}

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view text, std::string_view purpose) {
  if (!accept(text)) fail(fmt::format("'{}' {}", text, purpose));
}

void Tokens::skip_newlines() {
  while (accept("\n")) {
  }
}

void Tokens::fail(std::string_view wanted) const {
  std::string found = fmt::format("'{}'", one_line(peek().text, 40));
  if (peek().form == Token::Form::kNewline) found = "the end of the line";
  if (peek().form == Token::Form::kEnd) found = "the end of the file";
  where().fail(fmt::format("expected {}, found {}", wanted, found));
}

}  // namespace ulpfuzz
