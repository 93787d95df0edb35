// Description text as a stream of tokens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/spec/syntax.h"

namespace ulpfuzz {

struct Token {
  enum class Form : std::uint8_t { kName, kLiteral, kSymbol, kNewline, kEnd };
  Form form = Form::kEnd;
  // A view of the source. A name may be dotted.
  std::string_view text;
  Value literal;
  int line = 0;
};

// A line end is a token except inside ( ) or [ ] and after a comma or an equals sign.
// `source` must outlive the stream. Every failure is a UserError with the file and line.
class Tokens {
 public:
  Tokens(std::string_view source, const std::string& file);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  [[nodiscard]] bool at(std::string_view text, std::size_t ahead = 0) const;
  [[nodiscard]] Location where() const { return {file_, peek().line}; }
  // The source from `first` to the last token taken.
  [[nodiscard]] std::string_view source_since(const Token& first) const;

  const Token& take();
  bool accept(std::string_view text);
  void expect(std::string_view text, std::string_view purpose);
  void skip_newlines();
  // Throws UserError: "expected WANTED, found ...".
  [[noreturn]] void fail(std::string_view wanted) const;

 private:
  std::shared_ptr<const std::string> file_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace ulpfuzz
