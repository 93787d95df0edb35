#include "engine/trace/likeness.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/spec/inner_call.h"
#include "core/spec/parse_expression.h"
#include "engine/trace/parameters.h"

namespace ulpfuzz {
namespace {

// A binding's call, lined up with one signature of its API.
struct LinedUp {
  Parameters parameters;
  // The expression that the binding passes for each parameter, or null.
  std::vector<const Expr*> passed;
};

// If no signature fits, one is made from the binding's own arguments.
LinedUp lined_up(const BindingRule& rule, const Likeness& likeness) {
  std::vector<std::string> keywords;
  for (const Expr& each : rule.call.children) keywords.push_back(each.keyword);
  for (const Parameters& parameters : likeness.api.signatures) {
    const std::optional<std::vector<int>> places = places_of(keywords, parameters, likeness.dialect);
    if (!places) continue;
    LinedUp made{parameters};
    bool is_complete = true;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      made.passed.push_back((*places)[i] < 0 ? nullptr : &rule.call.children[(*places)[i]]);
      is_complete = is_complete && (made.passed[i] != nullptr || parameters[i].default_value ||
                                    is_neutral(parameters[i].name, likeness.dialect));
    }
    if (is_complete) return made;
  }
  LinedUp made;
  for (const Expr& each : rule.call.children) {
    made.parameters.push_back({each.keyword.empty() ? each.name : each.keyword});
    made.passed.push_back(&each);
  }
  return made;
}

// For each of the kernel's parameters, returns the index of the API's parameter, or -1. Parameters pair by
// name first, and the remaining required ones by order.
std::vector<int> paired(const Parameters& own, const LinedUp& api, const Dialect& dialect) {
  const Parameters& theirs = api.parameters;
  std::vector<int> pairs(own.size(), -1);
  const auto pair_by = [&](const auto& fits) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      for (int j = 0; j < std::ssize(theirs) && pairs[i] < 0; ++j) {
        if (std::ranges::count(pairs, j) == 0 && !is_neutral(theirs[j].name, dialect) && fits(own[i], j))
          pairs[i] = j;
      }
    }
  };
  pair_by([&](const RecordedParameter& each, int j) {
    return each.name == theirs[j].name || meaning_of(each.name, dialect) == theirs[j].name ||
           has_role(each.name + ' ' + theirs[j].name, "nicknames", dialect);
  });
  pair_by([&](const RecordedParameter& each, int j) {
    return !each.default_value &&
           (own.size() >= theirs.size() || !has_role(theirs[j].name, "trailing_shapes", dialect));
  });
  return pairs;
}

Expr expression_in(const std::string& text) {
  Tokens tokens(text, "--like");
  return parse_expression(tokens);
}

// Parses `pattern`, and replaces the first argument of its call with `subject`.
Expr about(Expr subject, const std::string& pattern) {
  Expr made = expression_in(pattern);
  Expr* call = &made;
  while (call->form != Expr::Form::kCall) call = &call->children.front();
  subject.keyword.clear();
  call->children.front() = std::move(subject);
  return made;
}

bool draws(const Expr& passed, const Op& op, std::string_view what) {
  const std::vector<const Statement*> lines = op.arguments();
  const auto line = std::ranges::find(lines, passed.name, &Statement::name);
  return passed.form == Expr::Form::kName && line != lines.end() && calls((*line)->value, what);
}

// Whether the parameter takes an axis, and has no number for a default.
bool is_open_axis(const RecordedParameter& parameter, const Expr& passed, const Op& op) {
  return draws(passed, op, "axis") && !(parameter.default_value && parameter.default_value->is_number());
}

class RuleAdapter {
 public:
  RuleAdapter(const Binding& original, const Parameters& own, const Likeness& likeness)
      : original_(original),
        own_(own),
        dialect_(likeness.dialect),
        api_(lined_up(*original.rule, likeness)),
        pairs_(paired(own, api_, dialect_)),
        made_(*original.rule) {}

  // Returns nothing if the kernel cannot make this call. With `assumes_axes`, a kernel that has no axis
  // parameter is taken to work along the last axis, or over all axes.
  std::optional<BindingRule> run(bool assumes_axes, std::map<std::string, std::string>& variables) {
    made_.call.children.clear();
    made_.has_derivatives = true;
    for (std::size_t i = 0; i < own_.size(); ++i) {
      if (!pass(i)) return std::nullopt;
      if (pairs_[i] >= 0 && api_.passed[pairs_[i]] != nullptr)
        variables.emplace(own_[i].name, api_.passed[pairs_[i]]->name);
    }
    for (int j = 0; j < std::ssize(api_.passed); ++j) {
      if (api_.passed[j] != nullptr && std::ranges::count(pairs_, j) == 0 && !do_without(j, assumes_axes))
        return std::nullopt;
    }
    return std::move(made_);
  }

 private:
  void require(Expr condition) {
    if (!made_.when) {
      made_.when = std::move(condition);
      return;
    }
    Expr both{Expr::Form::kOperator, condition.where, "and"};
    both.children = {std::move(*made_.when), std::move(condition)};
    made_.when = std::move(both);
  }

  bool pass(std::size_t i) {
    const RecordedParameter& parameter = own_[i];
    const bool takes_none = parameter.default_value && parameter.default_value->is_none();
    const Expr* passed = pairs_[i] < 0 ? nullptr : api_.passed[pairs_[i]];
    const Value usual = pairs_[i] < 0 ? Value{} : api_.parameters[pairs_[i]].default_value.value_or(Value{});
    if (passed == nullptr && usual.is_none()) {
      has_skipped_ = true;
      return pairs_[i] < 0 ? parameter.default_value.has_value() : takes_none;
    }
    Expr argument = passed != nullptr ? *passed : expression_in(value_text(usual));
    if (!takes_none) require(about(argument, "not alike(0, none)"));
    if (!takes_none && draws(argument, *original_.op, "tensor") && draws(argument, *original_.op, "scalar"))
      require(about(argument, "is_tensor(0)"));
    has_skipped_ = has_skipped_ || parameter.is_named;
    argument.keyword = has_skipped_ ? parameter.name : "";
    made_.call.children.push_back(std::move(argument));
    return true;
  }

  bool do_without(int j, bool assumes_axes) {
    const RecordedParameter& parameter = api_.parameters[j];
    const Expr& passed = *api_.passed[j];
    const std::string& first = api_.passed.front()->name;
    if (is_neutral(parameter.name, dialect_)) return true;
    if (has_role(parameter.name, "trailing_shapes", dialect_)) {
      require(about(passed, "len(0) == 1"));
    } else if (is_open_axis(parameter, passed, *original_.op)) {
      require(expression_in(fmt::format("{} in [-1, rank({}) - 1]", passed.name, first)));
      return assumes_axes;
    } else if (draws(passed, *original_.op, "axes")) {
      require(expression_in(fmt::format("{0} == none or len({0}) == rank({1})", passed.name, first)));
      return assumes_axes;
    } else if (parameter.default_value) {
      require(about(passed, fmt::format("alike(0, {})", value_text(*parameter.default_value))));
    } else {
      return false;
    }
    return true;
  }

  const Binding& original_;
  const Parameters& own_;
  const Dialect& dialect_;
  LinedUp api_;
  std::vector<int> pairs_;
  BindingRule made_;
  // A parameter was skipped, so every later argument needs its keyword.
  bool has_skipped_ = false;
};

std::string names_text(const Parameters& parameters) {
  std::vector<std::string> names;
  for (const RecordedParameter& each : parameters) names.push_back(each.name);
  return fmt::format("({})", fmt::join(names, ", "));
}

[[noreturn]] void refuse_unlike(const Parameters& own, const Likeness& likeness) {
  const Binding& first = *likeness.originals.front();
  throw UserError(fmt::format(
      "the kernel's parameters {} do not fit {}{}; name them as the API does, or give --ref and --args",
      names_text(own), first.api, names_text(lined_up(*first.rule, likeness).parameters)));
}

}  // namespace

std::vector<const Binding*> plain_bindings(const std::string& api, const Catalog& catalog) {
  std::vector<const Binding*> found;
  std::vector<std::string> names;
  for (const Binding& each : catalog.bindings()) {
    if (each.form > CallVariant::kMethod || !is_one_call(*each.rule) || !each.op->has_reference()) continue;
    names.push_back(each.api);
    if (each.api == api) found.push_back(&each);
  }
  if (!found.empty()) return found;
  const std::string last_part = '.' + api.substr(api.rfind('.') + 1);
  const auto namesake =
      std::ranges::find_if(names, [&](const std::string& name) { return name.ends_with(last_part); });
  throw UserError(fmt::format(
      "--like: '{}' is no described function; {}", one_line(api),
      namesake != names.end()
          ? fmt::format("did you mean '{}'?", *namesake)
          : suggestion(api, names, "'ulpfuzz apis' lists them, and --ref takes any PyTorch code")));
}

LikeRules rules_for(const std::string& kernel, const RecordedApi& function, const Likeness& likeness) {
  LikeRules made;
  for (const bool assumes_axes : {false, true}) {
    for (const Binding* original : likeness.originals) {
      // A kernel with no readable signature is called with the API's own arguments.
      std::optional<BindingRule> rule = *original->rule;
      if (!function.signatures.empty())
        rule =
            RuleAdapter(*original, function.signatures.front(), likeness).run(assumes_axes, made.variables);
      if (!rule) continue;
      rule->call.name = kernel;
      rule->also.clear();
      rule->is_adapted = true;
      rule->library = likeness.dialect.library;
      made.spellings.push_back(std::move(*rule));
    }
    if (!made.spellings.empty()) return made;
  }
  refuse_unlike(function.signatures.front(), likeness);
}

std::vector<KernelArgument> arguments_for_api(const ArgumentList& list, const Likeness& likeness) {
  Parameters own;
  for (const KernelArgument& each : list.arguments) own.push_back({each.name});
  std::optional<std::vector<KernelArgument>> best;
  for (const Binding* original : likeness.originals) {
    const LinedUp api = lined_up(*original->rule, likeness);
    const std::vector<int> pairs = paired(own, api, likeness.dialect);
    std::vector<KernelArgument> passed;
    bool fits = std::ranges::count(pairs, -1) == 0 && !list.arguments.front().shape.empty();
    for (int j = 0; fits && j < std::ssize(api.passed); ++j) {
      const RecordedParameter& parameter = api.parameters[j];
      const auto given = std::ranges::find(pairs, j);
      if (given != pairs.end()) {
        passed.push_back(list.arguments[given - pairs.begin()]);
      } else if (has_role(parameter.name, "trailing_shapes", likeness.dialect)) {
        passed.push_back({.count = list.arguments.front().shape.back(), .is_listed = true});
      } else if (api.passed[j] != nullptr && is_open_axis(parameter, *api.passed[j], *original->op)) {
        passed.push_back({.literal = {std::int64_t{-1}}});
      } else {
        fits = parameter.default_value || is_neutral(parameter.name, likeness.dialect);
        continue;
      }
      if (parameter.is_named || std::ssize(passed) <= j) passed.back().keyword = parameter.name;
    }
    if (fits && (!best || passed.size() < best->size())) best = std::move(passed);
  }
  if (!best) refuse_unlike(own, likeness);
  return *best;
}

}  // namespace ulpfuzz
