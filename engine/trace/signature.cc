#include "engine/trace/signature.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "core/base/error.h"
#include "core/spec/lexer.h"
#include "engine/generate/generator.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kLongestArguments = 4096;
constexpr std::size_t kMostNamedSizes = 8;
constexpr std::size_t kMostAxes = 7;

std::vector<DType> dtypes_called(const std::string& written) {
  std::string name = trimmed_lower(written);
  if (name.starts_with("torch.")) name.erase(0, 6);
  if (name == "float") return {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
  const std::map<std::string, std::string> others = {
      {"half", "float16"}, {"double", "float64"}, {"long", "int64"},   {"int", "int64"},
      {"fp16", "float16"}, {"bf16", "bfloat16"},  {"fp32", "float32"}, {"fp64", "float64"}};
  if (const auto dtype = dtype_named(others.contains(name) ? others.at(name) : name)) return {*dtype};
  std::vector<std::string> known = {"float"};
  for (const DType each : all_dtypes()) known.emplace_back(name_of(each));
  throw SpecError(fmt::format("'{}' is no dtype; {}", one_line(written, 40), suggestion(name, known)));
}

class ArgumentParser {
 public:
  explicit ArgumentParser(const std::string& text) : tokens_(text, "--args") {}

  ArgumentList run() {
    do {
      tokens_.skip_newlines();
      if (tokens_.peek().form == Token::Form::kEnd) break;
      add(located(tokens_.where(), [&] { return argument(); }));
      tokens_.skip_newlines();
    } while (tokens_.accept(","));
    if (tokens_.peek().form != Token::Form::kEnd) tokens_.fail("',' before the next argument");
    if (std::ranges::none_of(list_.arguments, &KernelArgument::is_tensor))
      refuse("there is no tensor; write it like 'x: float32[B,N], w: float32[N]'");
    if (list_.sizes.size() > kMostNamedSizes)
      refuse(fmt::format("the limit is {} named sizes; give some as numbers", kMostNamedSizes));
    for (const KernelArgument& each : list_.arguments) {
      if (list_.sizes.contains(each.name) && !each.count)
        refuse(fmt::format("'{}' names both a size and an argument; rename one", each.name));
    }
    return std::move(list_);
  }

 private:
  [[noreturn]] static void refuse(const std::string& message) { throw UserError("--args: " + message); }

  std::string name(std::string_view purpose) {
    if (tokens_.peek().form != Token::Form::kName || tokens_.peek().text.find('.') != std::string_view::npos)
      tokens_.fail(purpose);
    return std::string(tokens_.take().text);
  }

  void add(KernelArgument made) {
    if (std::ranges::count(list_.arguments, made.name, &KernelArgument::name) > 0)
      refuse(fmt::format("'{}' is given twice; name each argument once", made.name));
    made.variable = is_reserved(made.name) ? made.name + "_given" : made.name;
    list_.arguments.push_back(std::move(made));
  }

  KernelArgument argument() {
    KernelArgument made{name("an argument, as in 'x: float32[B,N]' or 'eps=1e-5'")};
    // Accept Python's syntax for an annotated default, `name: type = value`.
    if (tokens_.at("=", 2) && tokens_.accept(":")) tokens_.take();
    if (tokens_.accept("=")) return value(std::move(made));
    tokens_.expect(":", "and a dtype, or '=' and a value");
    made.is_tensor = true;
    std::vector<DType> dtypes;
    do {
      if (tokens_.peek().form != Token::Form::kName) tokens_.fail("a dtype");
      std::ranges::copy(dtypes_called(std::string(tokens_.take().text)), std::back_inserter(dtypes));
    } while (tokens_.accept("|"));
    if (dtypes.size() == 1) made.dtype = dtypes.front();
    if (dtypes.size() > 1) share(std::move(dtypes));
    tokens_.expect("[", fmt::format("and a tensor's sizes; a number is written '{}=VALUE'", made.name));
    while (!tokens_.accept("]")) {
      made.shape.push_back(extent());
      if (!tokens_.at("]")) tokens_.expect(",", "or ']' after the size");
    }
    if (made.shape.size() > kMostAxes) refuse(fmt::format("the limit is {} axes; merge some", kMostAxes));
    if (tokens_.accept("<")) made.bound = extent();
    structure(made);
    return made;
  }

  void structure(KernelArgument& made) {
    using enum Pattern;
    static const std::map<std::string_view, Pattern> words = {
        {"unique", kUnique}, {"sorted", kSorted},   {"nonzero", kNonzero}, {"cumulative", kCumulative},
        {"mask", kMask},     {"padding", kPadding}, {"causal", kCausal}};
    if (words.contains(tokens_.peek().text)) made.pattern = words.at(tokens_.take().text);
    if (made.pattern == kCumulative) made.bound = extent();
    if (made.pattern == kCumulative && tokens_.accept("nonzero")) made.pattern = kRising;
    const bool is_mask = made.pattern >= kMask;
    if (tokens_.accept("or")) {
      const double sign = tokens_.accept("-") ? -1 : 1;
      if (!tokens_.peek().literal.is_number() || made.pattern == kCumulative || made.pattern == kRising)
        tokens_.fail("a number that some indices or a mask's hidden elements have, as in 'or -100'");
      made.sentinel = sign * static_cast<double>(tokens_.take().literal.number());
    }
    const bool is_index = made.bound && made.dtype && kind_of(*made.dtype) == Kind::kInteger;
    if (made.is_structured() && !is_mask && !is_index)
      refuse(fmt::format("only indices can have that structure; write it like '{}: int64[B] < N unique'",
                         made.name));
    if (is_mask && (made.bound || made.shape.size() < (made.pattern == kCausal ? 2U : 1U)))
      refuse(
          fmt::format("a mask has no bound, and needs an axis or, if causal, two; write it like '{}: "
                      "bool[S,S] causal'",
                      made.name));
  }

  void share(std::vector<DType> dtypes) {
    std::ranges::sort(dtypes);
    dtypes.erase(std::unique(dtypes.begin(), dtypes.end()), dtypes.end());
    if (!list_.dtypes.empty() && list_.dtypes != dtypes)
      refuse("tensors with a choice of dtypes share it; give them the same choice, or one dtype");
    list_.dtypes = std::move(dtypes);
  }

  KernelArgument value(KernelArgument made) {
    const bool is_negative = tokens_.accept("-");
    const Token& token = tokens_.peek();
    const std::map<std::string_view, Value> words = {{"True", {true}}, {"False", {false}}, {"None", {}}};
    if (!is_negative && words.contains(token.text)) {
      made.literal = words.at(tokens_.take().text);
    } else if (!is_negative && (token.form == Token::Form::kName || tokens_.at("*", 1))) {
      made.count = extent();
    } else if (token.form == Token::Form::kLiteral && (!is_negative || token.literal.is_number())) {
      made.literal = tokens_.take().literal;
    } else {
      tokens_.fail("a number, a string, True, False, None or a size");
    }
    if (is_negative && made.literal.is<double>()) made.literal = {-made.literal.as<double>()};
    if (is_negative && made.literal.is<std::int64_t>()) made.literal = {-made.literal.integer()};
    return made;
  }

  Extent extent() {
    Extent made;
    do {
      Extent::Term& term = made.terms.emplace_back();
      do factor(term);
      while (tokens_.accept("*"));
    } while (tokens_.accept("+"));
    return made;
  }

  void factor(Extent::Term& term) {
    if (tokens_.peek().literal.is<std::int64_t>()) {
      const std::int64_t number = tokens_.take().literal.integer();
      if (number < 1 || number > kMostElements / term.factor)
        refuse(fmt::format("a size is from 1 to {}; give one of those", kMostElements));
      term.factor *= number;
      return;
    }
    const std::string size = name("a size: a name or a whole number");
    if (is_reserved(size)) refuse(fmt::format("'{}' cannot name a size; use a capital letter", size));
    term.sizes.push_back(size);
    list_.sizes.try_emplace(size);
  }

  Tokens tokens_;
  ArgumentList list_;
};

}  // namespace

std::pair<std::string, SizeRange> parse_size_range(const std::string& text,
                                                   const std::vector<std::string>& names) {
  const auto refuse = [&](const std::string& remedy) {
    throw UserError(fmt::format("--size: '{}' will not do; {}", one_line(text, 60), remedy));
  };
  std::string rest = text;
  std::erase(rest, ' ');
  const std::size_t equals = rest.find('=');
  if (equals == std::string::npos) refuse("write it like N=1:4096, N=8::8 for multiples of 8, or N=64");
  const std::string name = rest.substr(0, equals);
  if (std::ranges::count(names, name) == 0)
    refuse(names.empty() ? "there is no named size"
                         : fmt::format("name one of the sizes {}", fmt::join(names, ", ")));
  SizeRange range;
  std::size_t at = equals;
  for (std::int64_t* part : {&range.low, &range.high, &range.step}) {
    if (at == rest.size()) break;
    const std::size_t end = std::min(rest.find(':', ++at), rest.size());
    const auto read = std::from_chars(rest.data() + at, rest.data() + end, *part);
    if (end > at &&
        (read.ec != std::errc{} || read.ptr != rest.data() + end || *part < 1 || *part > Range::kOpen))
      refuse("its parts are whole numbers from 1 on");
    at = end;
  }
  if (rest.find(':') == std::string::npos) range.high = range.low;
  if (at != rest.size() || range.least() > range.most())
    refuse("no size fits it; write NAME=LOW:HIGH[:STEP]");
  return {name, range};
}

std::int64_t Extent::at(const Sizes& sizes) const {
  Extended sum = 0;
  for (const Term& term : terms) {
    Extended product = term.factor;
    for (const std::string& size : term.sizes) product *= sizes.at(size);
    sum += product;
  }
  return static_cast<std::int64_t>(std::min<Extended>(sum, Range::kOpen));
}

std::string Extent::text() const {
  std::vector<std::string> products;
  for (const Term& term : terms) {
    std::vector<std::string> factors = term.sizes;
    if (term.factor != 1 || factors.empty()) factors.insert(factors.begin(), std::to_string(term.factor));
    products.push_back(fmt::format("{}", fmt::join(factors, " * ")));
  }
  return fmt::format("{}", fmt::join(products, " + "));
}

Shape shape_at(const KernelArgument& tensor, const Sizes& sizes) {
  Shape shape;
  for (const Extent& each : tensor.shape) shape.push_back(each.at(sizes));
  return shape;
}

std::int64_t ArgumentList::most_elements(const Sizes& at) const {
  Extended most = 1;
  for (const KernelArgument& each : arguments) {
    Extended count = 1;
    for (const std::int64_t size : shape_at(each, at)) count *= size;
    most = std::max(most, count);
  }
  return static_cast<std::int64_t>(std::min<Extended>(most, Range::kOpen));
}

Sizes ArgumentList::least_sizes() const {
  Sizes least;
  for (const auto& [name, range] : sizes) least[name] = range.least();
  return least;
}

ArgumentList parse_argument_list(const std::string& text, const std::vector<std::string>& ranges) {
  if (text.size() > kLongestArguments)
    throw UserError(fmt::format("--args: the limit is {} bytes; give fewer arguments", kLongestArguments));
  ArgumentList list = ArgumentParser(text).run();
  std::vector<std::string> names;
  for (const auto& [name, range] : list.sizes) names.push_back(name);
  for (const std::string& each : ranges) {
    const auto [name, range] = parse_size_range(each, names);
    list.sizes[name] = range;
  }
  if (list.most_elements(list.least_sizes()) > kMostElements)
    throw UserError(
        fmt::format("--args: the limit is {} elements in a tensor; give smaller sizes", kMostElements));
  return list;
}

bool is_reserved(const std::string& name) {
  static const std::set<std::string> words = {
      // Words of the description language.
      "if", "else", "for", "in", "and", "or", "not", "also", "when", "because", "writing", "without", "true",
      "false", "none", "seed", "device",
      // Words of Python.
      "as", "def", "del", "from", "import", "is", "lambda", "pass", "return", "with", "abs", "float", "range",
      "repr", "tuple", "zip", "each", "values",
      // Names in reproducers.
      "torch", "sys", "os", "f", "df", "model", "dmodel", "twin", "sensitivity", "result", "again", "spread",
      "observed", "expected", "bound", "before", "after", "out", "run", "grad", "tangent"};
  return words.contains(name) || name.ends_with('_') || dtype_named(name);
}

}  // namespace ulpfuzz
