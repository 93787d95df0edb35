#include "core/spec/parser.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/program/program.h"
#include "core/spec/inner_call.h"
#include "core/spec/parse_expression.h"

namespace ulpfuzz {
namespace {

using Form = Statement::Form;

class Parser {
 public:
  Parser(std::string_view source, const std::string& file) : tokens_(source, file) {}

  DescriptionFile file() {
    for (tokens_.skip_newlines(); tokens_.peek().form != Token::Form::kEnd; tokens_.skip_newlines()) {
      const Location where = tokens_.where();
      const std::string word = keyword({"def", "family", "op", "derivative", "laws", "library"});
      if (word == "library") {
        library();
      } else {
        file_.declarations.push_back(declaration(word, where));
      }
      end_line();
    }
    return std::move(file_);
  }

 private:
  std::string keyword(const std::vector<std::string>& allowed) {
    std::string word(tokens_.peek().text);
    if (std::ranges::find(allowed, word) == allowed.end()) {
      tokens_.where().fail(fmt::format("a line here cannot start with '{}'; {}", one_line(word, 40),
                                       suggestion(word, allowed)));
    }
    tokens_.take();
    return word;
  }

  void end_line() {
    if (!tokens_.at("\n") && !tokens_.at("}") && tokens_.peek().form != Token::Form::kEnd) {
      tokens_.fail("the end of the line");
    }
  }

  template <class Line>
  void block(Line&& line) {
    const Location opening = tokens_.where();
    tokens_.skip_newlines();
    tokens_.expect("{", "to open the block");
    for (tokens_.skip_newlines(); !tokens_.accept("}"); tokens_.skip_newlines()) {
      if (tokens_.peek().form == Token::Form::kEnd)
        opening.fail("this '{' is never closed; end the block with '}'");
      line();
      end_line();
    }
  }

  std::vector<std::string> parameters() {
    std::vector<std::string> names;
    if (!tokens_.accept("(")) return names;
    while (!tokens_.accept(")")) {
      names.push_back(parse_name(tokens_, "for the parameter"));
      if (!tokens_.at(")")) tokens_.expect(",", "or ')' after the parameter");
    }
    return names;
  }

  Declaration declaration(const std::string& word, const Location& where) {
    Declaration made{Declaration::Form::kOp, where, parse_name(tokens_, fmt::format("after '{}'", word))};
    if (word != "op" && word != "laws") made.parameters = parameters();
    if (word == "def") {
      made.form = Declaration::Form::kDef;
      def_body(made);
    } else if (word == "derivative") {
      made.form = Declaration::Form::kDerivative;
      block([&] { named_values(Form::kRule, ":", made.body); });
    } else if (word == "laws") {
      made.form = Declaration::Form::kLaws;
      block([&] { made.body.push_back(agreement(Form::kLaw)); });
    } else {
      if (word == "family") made.form = Declaration::Form::kFamily;
      if (word == "op" && tokens_.accept("=")) made.family = parse_expression(tokens_);
      if (!made.family || tokens_.at("{")) block([&] { op_statement(made.body); });
    }
    return made;
  }

  void def_body(Declaration& def) {
    const auto returned = [&] {
      def.body.push_back({Form::kReturn, tokens_.where(), "", parse_expression(tokens_)});
    };
    if (tokens_.accept("=")) return returned();
    block([&] {
      keyword({"let", "return"}) == "let" ? named_values(Form::kLet, "=", def.body) : returned();
    });
    if (std::ranges::count(def.body, Form::kReturn, &Statement::form) != 1 ||
        def.body.back().form != Form::kReturn) {
      def.where.fail(fmt::format("'{}' needs one 'return', as its last line", def.name));
    }
  }

  void named_values(Form form, std::string_view separator, std::vector<Statement>& body) {
    do {
      Statement statement{form, tokens_.where(), parse_name(tokens_, "to define")};
      tokens_.expect(separator, fmt::format("after '{}'", statement.name));
      statement.value = parse_expression(tokens_);
      body.push_back(std::move(statement));
    } while (tokens_.accept(","));
  }

  void op_statement(std::vector<Statement>& body) {
    const std::string word = keyword({"draw", "arg", "let", "out", "accepted", "check", "distribution"});
    if (word == "draw") return named_values(Form::kDraw, ":", body);
    if (word == "arg") return named_values(Form::kArg, ":", body);
    if (word == "let") return named_values(Form::kLet, "=", body);
    if (word == "out") return body.push_back(out());
    if (word == "distribution") return named_values(Form::kDistribution, "=", body);
    body.push_back(word == "accepted" ? accepted() : agreement(Form::kCheck));
  }

  Statement out() {
    Statement statement{Form::kOut, tokens_.where(), parse_name(tokens_, "for the output")};
    if (tokens_.accept("[")) {
      for (const char* part : {"0", "]"}) tokens_.expect(part, "for the only item of a tuple");
      statement.text = "item";
    }
    if (tokens_.accept(":")) statement.extra = parse_expression(tokens_);
    if (tokens_.accept("=")) {
      statement.value = parse_expression(tokens_);
      return statement;
    }
    if (statement.extra) {
      const bool is_item = statement.extra->form == Expr::Form::kIndex;
      const Expr& word = is_item ? statement.extra->children.front() : *statement.extra;
      if (word.form == Expr::Form::kName && (word.name == "unknown" || word.name == "arbitrary")) {
        return {Form::kOutUnknown,
                statement.where,
                statement.name,
                is_item ? statement.extra->children.back() : Expr{Expr::Form::kLiteral, statement.where},
                std::nullopt,
                word.name};
      }
    }
    if (!statement.extra || statement.extra->name != "tensor" || statement.extra->children.size() != 2) {
      tokens_.fail("'= FORMULA', or ': tensor(DTYPE, SHAPE)' for an output that only checks judge");
    }
    std::vector<Expr> parts = std::move(statement.extra->children);
    return {Form::kOutShape, statement.where, statement.name, std::move(parts[1]), std::move(parts[0])};
  }

  Statement accepted() {
    const bool is_for_derivatives = !tokens_.at("=", 1) && tokens_.accept("derivative");
    Statement statement{is_for_derivatives ? Form::kAcceptedDerivative : Form::kAccepted, tokens_.where(),
                        parse_name(tokens_, "of an output")};
    tokens_.expect("=", "and the accepted formula");
    statement.value = parse_expression(tokens_);
    tokens_.skip_newlines();
    tokens_.expect("because", "and the reason that libraries use this formula");
    if (!tokens_.peek().literal.is<std::string>()) tokens_.fail("the reason in quotes");
    statement.text = one_line(tokens_.take().literal.as<std::string>());
    return statement;
  }

  Statement agreement(Form form) {
    const Token& first = tokens_.peek();
    Statement statement{form, tokens_.where(), "", parse_expression(tokens_)};
    tokens_.expect("~", "between the two sides, as in 'A ~ B'");
    statement.extra = parse_expression(tokens_);
    statement.text = one_line(tokens_.source_since(first));
    return statement;
  }

  // A binding's clause may start on the next line.
  bool clause(std::string_view word) {
    if (tokens_.at("\n") && tokens_.at(word, 1)) tokens_.take();
    return tokens_.accept(word);
  }

  // Reads `.method(ARGUMENTS)` or `.attribute`.
  Expr member_of(Expr object) {
    const std::string name(tokens_.take().text);
    Expr member{Expr::Form::kCall, object.where, '.' + std::string(kReadAttribute)};
    if (tokens_.accept("(")) {
      member.name = name;
      member.children = parse_arguments(tokens_).children;
    } else {
      member.children = {{Expr::Form::kLiteral, object.where, "", {name.substr(1)}}};
    }
    member.children.insert(member.children.begin(), std::move(object));
    return member;
  }

  void library() {
    const std::string library = parse_name(tokens_, "for the library");
    const std::optional<Expr> of_all =
        clause("when") ? std::optional(parse_expression(tokens_)) : std::nullopt;
    block([&] {
      BindingRule rule{tokens_.where(), library, parse_name(tokens_, "of an op")};
      tokens_.expect(":", "and the API's call");
      rule.call = parse_expression(tokens_);
      if (rule.call.form != Expr::Form::kCall || rule.call.name.find('.') == std::string::npos) {
        rule.where.fail(
            fmt::format("a binding is one call of a dotted name; write it like {}.{}(x)", library, rule.op));
      }
      if (tokens_.accept("(")) rule.applied = parse_arguments(tokens_);
      while (!rule.applied && tokens_.peek().form == Token::Form::kName &&
             tokens_.peek().text.starts_with('.'))
        rule.call = member_of(std::move(rule.call));
      if (api_call(rule.call) == nullptr)
        rule.where.fail("this binding calls only the harness; pass it the result of the library's call");
      for (bool more = clause("also"); more; more = tokens_.accept(",")) {
        if (tokens_.peek().form != Token::Form::kName)
          tokens_.fail("method, inplace, out or another API's name");
        rule.also.emplace_back(tokens_.take().text);
      }
      for (bool more = clause("writing"); more; more = tokens_.accept(","))
        rule.written.push_back(parse_name(tokens_, "of an argument that the API overwrites"));
      if (clause("without")) {
        tokens_.expect("derivatives", "after 'without'");
        rule.has_derivatives = false;
      }
      if (clause("when")) rule.when = parse_expression(tokens_);
      if (of_all && rule.when)
        rule.when = Expr{Expr::Form::kOperator, rule.where, "and", {}, {*of_all, *rule.when}};
      if (!rule.when) rule.when = of_all;
      file_.spellings.push_back(std::move(rule));
    });
  }

  Tokens tokens_;
  DescriptionFile file_;
};

}  // namespace

DescriptionFile parse_descriptions(std::string_view source, const std::string& file) {
  return Parser(source, file).file();
}

}  // namespace ulpfuzz
