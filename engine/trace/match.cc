#include "engine/trace/match.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/spec/interpreter.h"
#include "engine/generate/drawer.h"

namespace ulpfuzz {
namespace {

// Costs of mismatches. Too small a shape costs more than too large, since a draw can only broadcast down.
constexpr double kConversion = 0.001;
constexpr double kOtherNumber = 1;
constexpr double kTooSmall = 0.5;
constexpr double kOtherSign = 0.5;
constexpr double kAxisTooMany = 4;
constexpr double kAxisTooFew = 6;
constexpr double kOtherWidth = 90;
constexpr double kOtherType = 100;
constexpr double kOtherCall = 10'000;
constexpr double kUndrawable = 1e9;
// This many attempts take about a twentieth of a second.
constexpr int kMostAttempts = 3000;
constexpr std::int64_t kLongestTriedWhole = 16;
constexpr std::int64_t kMostAxisSets = 128;

// One for each `arg` of the op.
using KnownArguments = std::vector<std::optional<Value>>;

// Inside a def, a parameter is resolved through the arguments of the def's call.
struct Caller {
  const Expr& call;
  const Caller* outer;
};

// Guesses the op's arguments from the value of one expression of a binding, through lists, items,
// conditionals and defs. The result is only a guess, so evaluate the expression afterwards. Returns false,
// and changes nothing, if the value says nothing about the arguments.
bool unify(const Expr& expr, const Value& value, KnownArguments& known, const Caller* caller);

bool unify_name(const Expr& name, const Value& value, KnownArguments& known, const Caller* caller) {
  if (name.function != nullptr) return false;
  if (caller != nullptr)
    return name.slot < std::ssize(caller->call.children) &&
           unify(caller->call.children[name.slot], value, known, caller->outer);
  if (name.slot >= std::ssize(known)) return false;
  if (!known[name.slot]) known[name.slot] = value;
  return true;
}

// Items come in order, as in `plane[0], plane[1]`.
bool unify_item(const Expr& expr, const Value& value, KnownArguments& known) {
  const Expr& list = expr.children[0];
  if (list.form != Expr::Form::kName || list.function != nullptr || list.slot >= std::ssize(known))
    return false;
  const Value so_far = known[list.slot].value_or(list_of({}));
  if (!so_far.is<Value::List>() ||
      expr.children[1].literal != Value{static_cast<std::int64_t>(so_far.items().size())})
    return false;
  Value::List items = so_far.items();
  items.push_back(value.is<Value::List>() && value.items().size() == 1 ? value.items().front() : value);
  known[list.slot] = {std::move(items)};
  return true;
}

bool unify(const Expr& expr, const Value& value, KnownArguments& known, const Caller* caller) {
  switch (expr.form) {
    case Expr::Form::kName:
      return unify_name(expr, value, known, caller);
    case Expr::Form::kChoice:
      return unify(expr.children[2], value, known, caller) || unify(expr.children[0], value, known, caller);
    case Expr::Form::kIndex:
      return caller == nullptr && unify_item(expr, value, known);
    case Expr::Form::kCall: {
      const Caller inner{expr, caller};
      return expr.function != nullptr && expr.function->def != nullptr &&
             unify(expr.function->def->body.back().value, value, known, &inner);
    }
    case Expr::Form::kList: {
      const auto* items = value.held.get_if<Value::List>();
      if (items == nullptr || items->size() != expr.children.size()) return false;
      for (std::size_t i = 0; i < items->size(); ++i) unify(expr.children[i], (*items)[i], known, caller);
      return true;
    }
    default:
      return false;
  }
}

struct Attempt {
  Match match;
  // Pairs of a drawn integer and the recorded integer that it should have been.
  std::vector<std::pair<std::int64_t, std::int64_t>> misses;
};

// Measures the distance from one set of choices to the recorded call.
class Measure {
 public:
  Measure(const MatchQuestion& question, const Outline& outline, Attempt& attempt)
      : question_(question), outline_(outline), attempt_(attempt) {}

  // Converts the recorded value to the form that the op draws, such as a number to a list.
  Value as_drawn(const Value& wanted, const Value& drawn, const Expr& draw) {
    const auto changed = [&](Value value) {
      attempt_.match.distance += kConversion;
      return value;
    };
    if (const auto* list = drawn.held.get_if<Value::List>()) {
      const bool is_axes = calls(draw, "axes") && !question_.forms.empty();
      // An empty list of axes means all axes to some ops, and none to others.
      if (is_axes && wanted == list_of({})) attempt_.match.distance += kOtherNumber;
      if (is_axes && (wanted.is_none() || wanted == list_of({})))
        return changed({Value{Range{0, std::ssize(question_.forms.front().shape) - 1}}.items()});
      if (wanted.is_number())
        return changed({Value::List(is_axes ? 1 : std::max<std::size_t>(list->size(), 1), wanted)});
      return wanted;
    }
    if (drawn.is_number() && wanted.is<Value::List>() && wanted.as<Value::List>().size() == 1)
      return changed(wanted.items().front());
    if (drawn.is<DType>() && wanted.is_none() && question_.result_dtype)
      return changed({*question_.result_dtype});
    if (drawn.is<bool>() && wanted.is_none()) return changed({false});
    if (drawn.is<double>() && wanted.is<std::int64_t>() && std::fabs(wanted.number()) <= 0x1p53L) {
      attempt_.match.has_converted_number = true;
      return changed({static_cast<double>(wanted.integer())});
    }
    if (drawn.is_number() && !calls(draw, "scalar") && wanted.is_number() && wanted != drawn &&
        are_alike(wanted, drawn))
      return changed(drawn);
    return wanted;
  }

  double gap(const Value& drawn, const Value& wanted) {
    if (drawn.is<std::int64_t>() && wanted.is<std::int64_t>()) return gap(drawn.integer(), wanted.integer());
    if (drawn.is_number() && wanted.is_number()) {
      if (are_alike(drawn, wanted) && drawn.held.index() == wanted.held.index()) return 0;
      return kOtherNumber + ((drawn.number() < 0) == (wanted.number() < 0) ? 0 : kOtherSign);
    }
    if (drawn.held.index() != wanted.held.index()) return other_type();
    if (drawn.is<Value::List>()) return gap(drawn.as<Value::List>(), wanted.as<Value::List>());
    if (drawn.is<DType>()) return gap(drawn.as<DType>(), wanted.as<DType>());
    if (!drawn.is<NodeId>()) return drawn == wanted ? 0 : kOtherNumber;
    const FillRequest& request = outline_.tensors[drawn.as<NodeId>().index];
    const RecordedTensor& form = question_.forms[wanted.as<NodeId>().index];
    attempt_.match.requests.emplace(wanted.as<NodeId>().index, request);
    return gap(request.dtype, form.dtype) + gap(request.shape, form.shape);
  }

  // The worst mismatch of a dtype or of a kind of argument so far.
  Nearness of_types = Nearness::kOtherSizes;

 private:
  double other_type() {
    of_types = Nearness::kOtherTypes;
    return kOtherType;
  }

  double gap(DType drawn, DType wanted) {
    if (drawn == wanted) return 0;
    if (kind_of(drawn) != kind_of(wanted) || is_quantized(wanted)) return other_type();
    of_types = std::max(of_types, Nearness::kOtherWidths);
    return kOtherWidth;
  }

  double gap(std::int64_t drawn, std::int64_t wanted) {
    if (drawn == wanted) return 0;
    attempt_.misses.emplace_back(drawn, wanted);
    const double apart = std::log2(1 + std::fabs(static_cast<double>(drawn) - static_cast<double>(wanted)));
    return kOtherNumber + (drawn < wanted ? kTooSmall : 0) + apart / 1000;
  }

  template <std::ranges::range Items>
  double gap(const Items& drawn, const Items& wanted) {
    const auto extra = static_cast<double>(std::ssize(drawn) - std::ssize(wanted));
    double total = extra > 0 ? extra * kAxisTooMany : -extra * kAxisTooFew;
    for (std::size_t i = 0; i < std::min(drawn.size(), wanted.size()); ++i) total += gap(drawn[i], wanted[i]);
    return total;
  }

  const MatchQuestion& question_;
  const Outline& outline_;
  Attempt& attempt_;
};

// Changes one choice at a time, for as long as that brings the drawn call nearer.
class Descent {
 public:
  Descent(const Binding& binding, const MatchQuestion& question)
      : binding_(binding), question_(question), lines_(binding.op->arguments()), known_(lines_.size()) {
    for (const auto& [expr, value] : question.pairs) {
      const bool is_bare =
          expr->form == Expr::Form::kName && expr->function == nullptr && !known_[expr->slot];
      unify(*expr, value, known_, nullptr);
      if (!is_bare) to_verify_.emplace_back(expr, value);
    }
    for (const RecordedTensor& form : question.forms)
      graph_.source(Primitive::kInput, graph_.size(), form.dtype, form.shape);
  }

  Match run() {
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (!known_[i] || !known_[i]->is_number()) continue;
      const DType dtype = known_[i]->is<double>() ? DType::kFloat64 : DType::kInt64;
      numbers_[lines_[i]->name] = std::make_shared<const Tensor>(filled(dtype, {}, {known_[i]->number()}));
    }
    Attempt best = attempt({});
    for (double before = kUndrawable; best.match.distance < before && !is_done(best);) {
      before = best.match.distance;
      improve(best, {}, true);
    }
    return std::move(best.match);
  }

 private:
  [[nodiscard]] bool is_done(const Attempt& best) const {
    return best.match.distance == 0 || attempts_ > kMostAttempts;
  }

  Attempt attempt(Choices choices) {
    ++attempts_;
    choices.data = numbers_;
    Chooser chooser(choices, nullptr);
    Attempt made{{&binding_}};
    try {
      const std::optional<Outline> outline = draw_outline(*binding_.op, question_.dialect, {}, {}, chooser);
      if (outline) measure(*outline, made);
      if (!outline) made.match.distance = kUndrawable;
    } catch (const UserError&) {
      made.match.distance = kUndrawable;
    }
    made.match.choices = std::move(chooser.made());
    std::erase_if(made.match.choices.data, [](const auto& each) { return each.second == nullptr; });
    return made;
  }

  void measure(const Outline& outline, Attempt& made) {
    Measure measure(question_, outline, made);
    Match& match = made.match;
    match.arguments = outline.step.arguments;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      Value& argument = match.arguments[i];
      if (!known_[i] && !tensors_within(argument).empty()) match.distance += kOtherCall;
      if (!known_[i]) continue;
      Value wanted = measure.as_drawn(*known_[i], argument, lines_[i]->value);
      match.distance += measure.gap(argument, wanted);
      argument = std::move(wanted);
    }
    if (match.distance < kOtherCall) verify(made);
    match.nearness = match.distance < kOtherNumber ? Nearness::kDrawable : measure.of_types;
  }

  void verify(Attempt& made) {
    const BindingRule& rule = *binding_.rule;
    if (to_verify_.empty() && !rule.when) return;
    Graph graph = graph_;
    Context context{graph, question_.dialect};
    Frame frame = made.match.arguments;
    frame.resize(rule.frame_size);
    try {
      if (rule.when && !evaluate(*rule.when, frame, context).as<bool>()) made.match.distance += kOtherCall;
      for (const auto& [expr, wanted] : to_verify_) {
        const Value produced = evaluate(*expr, frame, context);
        if (are_alike(produced, wanted)) continue;
        made.match.distance += kOtherCall;
        if (produced.is<std::int64_t>() && wanted.is<std::int64_t>())
          made.misses.emplace_back(produced.integer(), wanted.integer());
      }
    } catch (const std::runtime_error&) {
      made.match.distance += kOtherCall * static_cast<double>(to_verify_.size() + 1);
    }
  }

  static std::set<std::int64_t> candidates(const Choice& choice, const Attempt& best) {
    std::set<std::int64_t> values;
    const auto add = [&](Extended value) {
      values.insert(
          static_cast<std::int64_t>(std::clamp<Extended>(value, choice.range.low, choice.range.high)));
    };
    const std::int64_t count = choice.range.high - choice.range.low + 1;
    if (choice.role == Choice::Role::kDType ||
        count <= (choice.role == Choice::Role::kAxisSet ? kMostAxisSets : kLongestTriedWhole)) {
      for (std::int64_t value = choice.range.low; value <= choice.range.high; ++value) add(value);
    }
    for (const auto& [drawn, wanted] : best.misses) {
      add(wanted);
      add(static_cast<Extended>(choice.value) + wanted - drawn);
      if (drawn != 0) add(static_cast<Extended>(choice.value) * wanted / drawn);
    }
    values.erase(choice.value);
    return values;
  }

  // Tries each choice that is not in `settled`. An edit that introduces new choices is scored after those
  // choices have been improved too.
  void improve(Attempt& best, const Choices& settled, bool looks_ahead) {
    std::vector<std::string> names;
    for (const auto& [name, choice] : best.match.choices.values) {
      if (!settled.values.contains(name) && choice.role != Choice::Role::kRecipe) names.push_back(name);
    }
    const auto is_structural = [&](const std::string& name) {
      return best.match.choices.values[name].role != Choice::Role::kSize;
    };
    std::stable_partition(names.begin(), names.end(), is_structural);
    for (const std::string& name : names) {
      if (!best.match.choices.values.contains(name)) continue;
      for (const std::int64_t value : candidates(best.match.choices.values[name], best)) {
        if (is_done(best)) return;
        Choices edited = best.match.choices;
        edited.values[name].value = value;
        Attempt next = attempt(std::move(edited));
        if (looks_ahead && next.match.distance >= best.match.distance)
          improve(next, best.match.choices, false);
        if (next.match.distance < best.match.distance) best = std::move(next);
      }
    }
  }

  const Binding& binding_;
  const MatchQuestion& question_;
  std::vector<const Statement*> lines_;
  KnownArguments known_;
  Correspondence to_verify_;
  std::map<std::string, SharedTensor> numbers_;
  Graph graph_;
  int attempts_ = 0;
};

}  // namespace

std::optional<Match> match(const Binding& binding, const MatchQuestion& question) {
  Match found = Descent(binding, question).run();
  return found.distance < kOtherCall ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace ulpfuzz
