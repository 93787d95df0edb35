#include "engine/programs/holes.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <regex>

namespace ulpfuzz::programs {
namespace {

// The chance that an operand is a tensor that the program already has. Fusion goes wrong where one value has
// two readers.
constexpr double kChanceOfReuse = 0.7;

// Splits at each '|' that is inside no inner hole.
std::vector<std::string_view> alternatives_in(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += static_cast<int>(text[i] == '{') - static_cast<int>(text[i] == '}');
    if (depth > 0 || text[i] != '|') continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

// Names a line of a longer rule by the last function that it calls, or else by its rule.
std::string name_of_line(const std::string& text, const Rule& rule) {
  static const std::regex call(R"(^(?:v\d+ = )?[\w.]*?(\w+)\()");
  std::smatch match;
  return rule.lines.size() > 1 && std::regex_search(text, match, call) ? match[1].str() : rule.name;
}

class Filler {
 public:
  Filler(const Rule& rule, Variable lead, Scope& scope)
      : rule_(rule), lead_(lead), form_(scope.forms.at(lead)), scope_(scope), random_(scope.random) {
    for (std::int64_t i = 0; i < rank(); ++i) axes_.push_back(i);
    for (std::int64_t i = rank() - 1; i > 0; --i) std::swap(axes_[i], axes_[random_.between(0, i)]);
    while (axes_.size() < 2) axes_.push_back(0);
    // Reductions and fusions along the last axis have code of their own.
    if (rank() > 1 && random_.chance(0.3)) std::ranges::sort(axes_, std::greater{});
  }

  Line line(std::string_view text) {
    const bool writes = text.starts_with('!');
    const bool has_target = writes || text.starts_with("{t") || text.find("{r}") != std::string_view::npos;
    sets_.reset();
    filled_.erase("r");
    Line made{.group = rule_.group, .dtype = form_.dtype};
    made.text = fill((has_target ? "" : "{r} = ") + std::string(text.substr(writes ? 1 : 0)));
    made.name = name_of_line(made.text, rule_);
    made.sets = sets_;
    return made;
  }

 private:
  [[nodiscard]] std::int64_t rank() const { return std::ssize(form_.shape); }
  [[nodiscard]] std::int64_t size() const { return rank() == 0 ? 1 : form_.shape[axes_[0]]; }

  std::string fill(std::string_view text) {
    std::string result;
    for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
      std::size_t end = open + 1;
      for (int depth = 1; depth > 0 && end < text.size(); ++end)
        depth += static_cast<int>(text[end] == '{') - static_cast<int>(text[end] == '}');
      const std::vector<std::string_view> parts = alternatives_in(text.substr(open + 1, end - open - 2));
      result += text.substr(0, open);
      result += parts.size() > 1 ? fill(pick(parts, random_)) : remembered(std::string(parts.front()));
      text.remove_prefix(end);
    }
    return result += text;
  }

  // A hole has one value throughout its rule. Digits after its name make another hole of the same kind.
  std::string remembered(const std::string& hole) {
    std::vector<std::string> words;
    boost::split(words, hole, boost::is_space());
    if (!filled_.contains(words.front())) {
      const std::string kind = boost::trim_right_copy_if(words.front(), boost::is_digit());
      std::optional<std::string> value = tensor_hole(kind, words);
      if (!value) value = literal_hole(kind, kind == words.front() ? 0 : 1);
      filled_[words.front()] = *value;
    }
    return filled_[words.front()];
  }

  // A write's other operands never share its target's memory, since the result would be undefined.
  Variable operand(const std::function<bool(const Form&)>& fits, DType dtype, Shape shape) {
    std::vector<Variable> candidates;
    for (const auto& [variable, form] : scope_.forms) {
      const bool may_clash = rule_.writes() && form.storage == form_.storage;
      if (fits(form) && !may_clash && (variable != lead_ || random_.chance(0.3)))
        candidates.push_back(variable);
    }
    if (!candidates.empty() && random_.chance(kChanceOfReuse)) return pick(candidates, random_);
    return scope_.add_tensor(dtype, std::move(shape));
  }

  Variable broadcastable(std::optional<DType> wanted) {
    Shape shape = form_.shape;
    if (random_.chance(0.4)) shape.erase(shape.begin(), shape.begin() + random_.between(0, rank()));
    for (std::int64_t& each : shape) each = random_.chance(0.15) ? 1 : each;
    const auto fits = [&](const Form& each) {
      return each.dtype == wanted.value_or(each.dtype) &&
             broadcast_shapes(each.shape, form_.shape) == form_.shape;
    };
    return operand(fits, wanted.value_or(pick(scope_.palette.dtypes, random_)), shape);
  }

  // `words` are the hole's name, its sizes with commas between them, and perhaps a dtype.
  Variable shaped(const std::vector<std::string>& words) {
    std::vector<std::string> parts;
    if (words.size() > 1) boost::split(parts, words[1], boost::is_any_of(","));
    Shape shape;
    for (const std::string& part : parts) {
      if (part == "*" || part == "*n") {
        for (std::int64_t i = 0; i < rank(); ++i)
          shape.push_back(part == "*n" && i == axes_[0] ? std::stoll(remembered("n")) : form_.shape[i]);
      } else if (part.starts_with('#') || part == "n" || part == "m" || part == "axis") {
        shape.push_back(
            part == "axis" ? size() : std::stoll(part.starts_with('#') ? part.substr(1) : remembered(part)));
      } else {
        const std::int64_t axis = std::stoll(part);
        shape.push_back(axis >= rank() || axis < -rank() ? 1 : form_.shape[axis + (axis < 0 ? rank() : 0)]);
      }
    }
    const DType dtype = words.size() > 2 ? dtype_named(words[2]).value_or(form_.dtype) : form_.dtype;
    return operand([&](const Form& each) { return each.dtype == dtype && each.shape == shape; }, dtype,
                   shape);
  }

  Variable indices(Source::Role role, Shape shape) {
    return scope_.add_source(
        {.role = role, .dtype = DType::kInt64, .shape = std::move(shape), .bound = size()});
  }

  std::optional<std::string> tensor_hole(const std::string& kind, const std::vector<std::string>& words) {
    const auto named = name_of_variable;
    if (kind == "x") return named(lead_);
    if (kind == "r" || kind == "t") return named(*(sets_ = scope_.listing.next_variable++));
    if (kind == "y" || kind == "z")
      return named(broadcastable(random_.chance(0.6) ? std::optional(form_.dtype) : std::nullopt));
    if (kind == "peer") return named(broadcastable(form_.dtype));
    if (kind == "mask") return named(broadcastable(DType::kBool));
    if (kind == "like") return named(shaped({"", "*"}));
    if (kind == "new") return named(shaped(words));
    if (kind == "any") return named(operand([](const Form&) { return true; }, form_.dtype, form_.shape));
    if (kind == "indices") return named(indices(Source::Role::kIndices, {std::stoll(remembered("n"))}));
    if (kind == "gather") return named(indices(Source::Role::kIndices, form_.shape));
    if (kind == "order") return named(indices(Source::Role::kDistinctIndices, {size()}));
    return std::nullopt;
  }

  std::string scalar_parameter(DType dtype) {
    for (const Source& each : scope_.listing.sources) {
      if (each.role == Source::Role::kScalar && each.dtype == dtype && random_.chance(0.6))
        return name_of_variable(each.variable);
    }
    return name_of_variable(scope_.add_source({.role = Source::Role::kScalar, .dtype = dtype}));
  }

  std::string extent_of(Variable variable, std::int64_t axis) {
    return scope_.rules.spell("extent", {{"x", name_of_variable(variable)}, {"axis", std::to_string(axis)}});
  }

  std::string extent() {
    const auto& [variable, form] = pick(scope_.forms, random_);
    return form.shape.empty() ? "2" : extent_of(variable, random_.between(0, std::ssize(form.shape) - 1));
  }

  std::string number(Kind kind) {
    if (random_.chance(0.12)) return scalar_parameter(kind >= Kind::kReal ? DType::kFloat64 : DType::kInt64);
    if (kind == Kind::kBool) return random_.one_of({"True", "False", "1", "0", "2"});
    if (kind == Kind::kInteger)
      return random_.chance(0.08) ? extent()
                                  : random_.one_of({"0", "1", "1", "2", "2", "3", "-1", "-2", "5", "7", "100",
                                                    "127", "200", "-128"});
    if (scope_.palette.is_hostile && random_.chance(0.4))
      return random_.one_of({"float('inf')", "-float('inf')", "float('nan')", "1e30", "1e-30", "70000.0"});
    return random_.one_of(
        {"0.0", "1.0", "1.0", "0.5", "2.0", "-1.0", "0.1", "-2.5", "3.0", "0.7", "0.001", "300.0"});
  }

  std::string slice_of(std::int64_t length) {
    const std::int64_t a = random_.between(0, length);
    const std::int64_t b = random_.between(a, length + 1);
    const std::array forms = {fmt::format("{}:{}", a, b),
                              fmt::format("{}:", a / 2),
                              fmt::format(":{}", b),
                              fmt::format("{}::2", a % 2),
                              fmt::format("-{}:", std::max<std::int64_t>(a, 1)),
                              std::string("1:"),
                              std::string(":-1"),
                              std::string("1:-1"),
                              std::string("::3")};
    return pick(forms, random_);
  }

  std::string key() {
    if (rank() == 0) return random_.one_of({"...", "None"});
    std::vector<std::string> items;
    for (std::int64_t axis = 0; axis <= std::max(axes_[0], random_.chance(0.3) ? axes_[1] : 0); ++axis) {
      const std::int64_t length = form_.shape[axis];
      if (axis != axes_[0] && random_.chance(0.7)) {
        items.emplace_back(":");
      } else {
        items.push_back(length > 0 && random_.chance(0.35) ? std::to_string(random_.between(-1, length - 1))
                                                           : slice_of(length));
      }
    }
    return fmt::format("{}", fmt::join(items, ", "));
  }

  // Another shape with as many elements.
  std::string reshaped() {
    Shape shape = form_.shape;
    if (random_.chance(0.5)) std::ranges::reverse(shape);
    if (shape.size() > 1 && random_.chance(0.5)) shape.erase(shape.begin() + random_.between(0, rank() - 1));
    if (shape.empty() || random_.chance(0.3))
      shape.insert(shape.begin() + random_.between(0, std::ssize(shape)), random_.one_of({1, 1, 2}));
    shape[random_.between(0, std::ssize(shape) - 1)] = -1;
    return fmt::format("[{}]", fmt::join(shape, ", "));
  }

  std::string dtype_among(std::initializer_list<DType> dtypes) {
    const DType usual = pick(scope_.palette.dtypes, random_);
    const bool is_usual = std::ranges::count(dtypes, usual) > 0 && random_.chance(0.4);
    return scope_.dtype_prefix + std::string(name_of(is_usual ? usual : random_.one_of(dtypes)));
  }

  std::string literal_hole(const std::string& kind, std::size_t second) {
    using enum DType;
    if (kind == "axis")
      return std::to_string(axes_[second] - (rank() > 0 && random_.chance(0.3) ? rank() : 0));
    if (kind == "perm") return fmt::format("[{}]", fmt::join(std::span(axes_).first(rank()), ", "));
    if (kind == "size")
      return rank() > 0 && random_.chance(0.6) ? extent_of(lead_, axes_[0]) : std::to_string(size());
    if (kind == "extent") return extent();
    if (kind == "n" || kind == "m") return std::to_string(pick(scope_.palette.sizes, random_));
    if (kind == "index") return std::to_string(random_.between(-1, std::max<std::int64_t>(size() - 1, 0)));
    if (kind == "count") return std::to_string(random_.between(1, std::max<std::int64_t>(size(), 1)));
    if (kind == "slice") return slice_of(size());
    if (kind == "key") return key();
    if (kind == "shape") return reshaped();
    if (kind == "bool") return random_.one_of({"True", "False"});
    if (kind == "int") return number(Kind::kInteger);
    if (kind == "float") return number(Kind::kReal);
    if (kind == "number")
      return number(random_.chance(0.75) ? kind_of(form_.dtype)
                                         : random_.one_of({Kind::kInteger, Kind::kReal}));
    if (kind == "scalar") return scalar_parameter(is_inexact(form_.dtype) ? kFloat64 : kInt64);
    if (kind == "float_dtype") return dtype_among({kFloat32, kFloat64, kFloat16, kBFloat16});
    if (kind == "int_dtype") return dtype_among({kInt64, kInt32, kInt16, kInt8, kUInt8});
    if (kind == "dtype")
      return dtype_among(
          {kFloat32, kFloat64, kFloat16, kBFloat16, kInt64, kInt32, kInt16, kInt8, kUInt8, kBool});
    rule_.where.fail(fmt::format("'{}' is no hole; docs/compilers.md lists them", one_line(kind, 40)));
  }

  const Rule& rule_;
  Variable lead_;
  const Form& form_;
  Scope& scope_;
  Random& random_;
  // The lead's axes in a drawn order. The holes that are about one axis all mean the first.
  std::vector<std::int64_t> axes_;
  std::map<std::string, std::string> filled_;
  std::optional<Variable> sets_;
};

}  // namespace

Variable Scope::add_source(Source source) {
  source.variable = listing.next_variable++;
  source.seed = random.next();
  return listing.sources.emplace_back(std::move(source)).variable;
}

Variable Scope::add_tensor(DType dtype, Shape shape) {
  using enum Family;
  Family family = is_inexact(dtype)
                      ? random.one_of({kNormal, kNormal, kNormal, kSmallIntegers, kUnit, kExactPoints})
                      : random.one_of({kSmallIntegers, kSmallIntegers, kIntegers});
  if (palette.is_hostile && random.chance(0.6))
    family = random.one_of({kSpecial, kSpecial, kTails, kTiny, kOffset, kModerate});
  return add_source({.dtype = dtype,
                     .shape = std::move(shape),
                     .family = family,
                     .needs_gradient = kind_of(dtype) == Kind::kReal && random.chance(0.8)});
}

std::vector<Line> fill_rule(const Rule& rule, Variable lead, Scope& scope) {
  Filler filler(rule, lead, scope);
  std::vector<Line> lines;
  for (const std::string& text : rule.lines) lines.push_back(filler.line(text));
  return lines;
}

void miss_narrowly(std::string& text, Random& random) {
  static const std::regex literal(R"([(\[ =](-?\d+(\.\d+)?|True|False)(?=[,)\]]))");
  const std::vector<std::smatch> found(std::sregex_iterator(text.begin(), text.end(), literal), {});
  if (found.empty()) return;
  const auto at = static_cast<std::size_t>(random.between(0, std::ssize(found) - 1));
  const std::string own = found[at][1];
  const std::size_t start = found[at].position(1);
  if (at + 1 < found.size() && random.chance(0.6)) {
    // Swapping two neighbours keeps a permutation one.
    const std::string next = found[at + 1][1];
    text.replace(found[at + 1].position(1), next.size(), own).replace(start, own.size(), next);
  } else if (own == "True" || own == "False") {
    text.replace(start, own.size(), own == "True" ? "False" : "True");
  } else {
    const bool is_float = found[at][2].matched;
    text.replace(start, own.size(),
                 is_float ? random.one_of({"0.0", "1.0", "-0.5", "3.0"})
                          : std::to_string(std::stoll(own) + random.one_of({-1, 1})));
  }
}

}  // namespace ulpfuzz::programs
