#include "engine/check/likeness.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"
#include "engine/record/parameters.h"
#include "engine/spec/parse_expression.h"

namespace ulpfuzz {
namespace {

using Parameters = std::vector<RecordedParameter>;

bool has_role(const std::string& parameter, const char* role, const Dialect& dialect) {
  const auto names = dialect.recording.find(role);
  return names != dialect.recording.end() && std::ranges::count(names->second, parameter) > 0;
}

// A binding's call, lined up with one signature of its API.
struct LinedUp {
  const Parameters* parameters = nullptr;
  // For each parameter, or null.
  std::vector<const Expr*> spelled;
};

// With no signature that fits, `as_spelled` becomes one.
LinedUp lined_up(const Spelling& spelling, const Likeness& likeness, Parameters& as_spelled) {
  std::vector<std::string> keywords;
  for (const Expr& each : spelling.call.children) keywords.push_back(each.keyword);
  for (const Parameters& parameters : likeness.api.signatures) {
    const std::optional<std::vector<int>> places = places_of(keywords, parameters, likeness.dialect);
    if (!places) continue;
    LinedUp made{&parameters};
    bool is_complete = true;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      made.spelled.push_back((*places)[i] < 0 ? nullptr : &spelling.call.children[(*places)[i]]);
      is_complete = is_complete && (made.spelled[i] != nullptr || parameters[i].default_value ||
                                    is_neutral(parameters[i].name, likeness.dialect));
    }
    if (is_complete) return made;
  }
  LinedUp made{&as_spelled};
  for (const Expr& each : spelling.call.children) {
    as_spelled.push_back({each.keyword.empty() ? each.name : each.keyword});
    made.spelled.push_back(&each);
  }
  return made;
}

// For each of the kernel's parameters, the API's, or -1. Names pair first, and then the required ones in
// order.
std::vector<int> paired(const Parameters& own, const LinedUp& api, const Dialect& dialect) {
  const Parameters& theirs = *api.parameters;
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

// `pattern` is a call, whose first argument becomes `subject`.
Expr about(Expr subject, const std::string& pattern) {
  Expr made = expression_in(pattern);
  Expr* call = &made;
  while (call->form != Expr::Form::kCall) call = &call->children.front();
  subject.keyword.clear();
  call->children.front() = std::move(subject);
  return made;
}

bool draws(const Expr& spelled, const Op& op, std::string_view what) {
  const std::vector<const Statement*> lines = op.arguments();
  const auto line = std::ranges::find(lines, spelled.name, &Statement::name);
  return spelled.form == Expr::Form::kName && line != lines.end() && calls((*line)->value, what);
}

class Respelling {
 public:
  Respelling(const Binding& original, const Parameters& own, const Likeness& likeness)
      : original_(original),
        own_(own),
        dialect_(likeness.dialect),
        api_(lined_up(*original.spelling, likeness, as_spelled_)),
        pairs_(paired(own, api_, dialect_)),
        made_(*original.spelling) {}

  // Empty where the kernel cannot make this call. A kernel with no parameter for an axis works along the
  // last, or over all, but only if `assumes_axes`.
  std::optional<Spelling> run(const std::string& kernel, bool assumes_axes,
                              std::map<std::string, std::string>& variables) {
    made_.call.name = kernel;
    made_.call.children.clear();
    made_.also.clear();
    made_.has_derivatives = true;
    for (std::size_t i = 0; i < own_.size(); ++i) {
      if (!pass(i)) return std::nullopt;
      if (pairs_[i] >= 0 && api_.spelled[pairs_[i]] != nullptr)
        variables.emplace(own_[i].name, api_.spelled[pairs_[i]]->name);
    }
    for (int j = 0; j < std::ssize(api_.spelled); ++j) {
      if (api_.spelled[j] != nullptr && std::ranges::count(pairs_, j) == 0 && !do_without(j, assumes_axes))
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
    const Expr* spelled = pairs_[i] < 0 ? nullptr : api_.spelled[pairs_[i]];
    const Value usual =
        pairs_[i] < 0 ? Value{} : (*api_.parameters)[pairs_[i]].default_value.value_or(Value{});
    if (spelled == nullptr && usual.is_none()) {
      has_skipped_ = true;
      return pairs_[i] < 0 ? parameter.default_value.has_value() : takes_none;
    }
    Expr argument = spelled != nullptr ? *spelled : expression_in(value_text(usual));
    if (!takes_none) require(about(argument, "not alike(0, none)"));
    if (!takes_none && draws(argument, *original_.op, "tensor") && draws(argument, *original_.op, "scalar"))
      require(about(argument, "is_tensor(0)"));
    has_skipped_ = has_skipped_ || parameter.is_named;
    argument.keyword = has_skipped_ ? parameter.name : "";
    made_.call.children.push_back(std::move(argument));
    return true;
  }

  bool do_without(int j, bool assumes_axes) {
    const RecordedParameter& parameter = (*api_.parameters)[j];
    const Expr& spelled = *api_.spelled[j];
    const std::string& first = api_.spelled.front()->name;
    if (is_neutral(parameter.name, dialect_)) return true;
    if (has_role(parameter.name, "trailing_shapes", dialect_)) {
      require(about(spelled, "len(0) == 1"));
    } else if (const bool has_default = parameter.default_value.has_value();
               draws(spelled, *original_.op, "axis") &&
               !(has_default && parameter.default_value->is_number())) {
      require(expression_in(fmt::format("{} in [-1, rank({}) - 1]", spelled.name, first)));
      return assumes_axes;
    } else if (draws(spelled, *original_.op, "axes")) {
      require(expression_in(fmt::format("{0} == none or len({0}) == rank({1})", spelled.name, first)));
      return assumes_axes;
    } else if (has_default) {
      require(about(spelled, fmt::format("alike(0, {})", value_text(*parameter.default_value))));
    } else {
      return false;
    }
    return true;
  }

  const Binding& original_;
  const Parameters& own_;
  const Dialect& dialect_;
  Parameters as_spelled_;
  LinedUp api_;
  std::vector<int> pairs_;
  Spelling made_;
  // Every later argument needs its keyword.
  bool has_skipped_ = false;
};

std::string names_text(const Parameters& parameters) {
  std::vector<std::string> names;
  for (const RecordedParameter& each : parameters) names.push_back(each.name);
  return fmt::format("({})", fmt::join(names, ", "));
}

[[noreturn]] void refuse_unlike(const Parameters& own, const Likeness& likeness) {
  Parameters as_spelled;
  const Binding& first = *likeness.originals.front();
  throw UserError(fmt::format(
      "the kernel's parameters {} do not fit {}{}; name them as the API does, or give --ref and --args",
      names_text(own), first.api, names_text(*lined_up(*first.spelling, likeness, as_spelled).parameters)));
}

}  // namespace

std::vector<const Binding*> plain_bindings(const std::string& api, const Catalog& catalog) {
  std::vector<const Binding*> found;
  std::vector<std::string> names;
  for (const Binding& each : catalog.bindings()) {
    if (each.form > CallForm::kMethod || each.spelling->applied || !each.op->has_reference()) continue;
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

LikeSpellings spellings_for(const std::string& kernel, const RecordedApi& function,
                            const Likeness& likeness) {
  LikeSpellings made;
  for (const bool assumes_axes : {false, true}) {
    for (const Binding* original : likeness.originals) {
      // One that does not tell its parameters is called as the API is.
      std::optional<Spelling> spelling = *original->spelling;
      spelling->call.name = kernel;
      spelling->also.clear();
      if (!function.signatures.empty())
        spelling = Respelling(*original, function.signatures.front(), likeness)
                       .run(kernel, assumes_axes, made.variables);
      if (!spelling) continue;
      spelling->is_adapted = true;
      spelling->library = likeness.dialect.library;
      made.spellings.push_back(std::move(*spelling));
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
    Parameters as_spelled;
    const LinedUp api = lined_up(*original->spelling, likeness, as_spelled);
    const std::vector<int> pairs = paired(own, api, likeness.dialect);
    std::vector<KernelArgument> passed;
    bool fits = std::ranges::count(pairs, -1) == 0 && !list.arguments.front().shape.empty();
    for (int j = 0; fits && j < std::ssize(api.spelled); ++j) {
      const RecordedParameter& parameter = (*api.parameters)[j];
      const auto given = std::ranges::find(pairs, j);
      if (given != pairs.end()) {
        passed.push_back(list.arguments[given - pairs.begin()]);
      } else if (has_role(parameter.name, "trailing_shapes", likeness.dialect)) {
        passed.push_back({.count = list.arguments.front().shape.back(), .is_listed = true});
      } else if (api.spelled[j] != nullptr && draws(*api.spelled[j], *original->op, "axis") &&
                 !(parameter.default_value && parameter.default_value->is_number())) {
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
