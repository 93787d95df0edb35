#include "engine/programs/grower.h"

#include "core/program/text.h"
#include "engine/generate/prepare.h"
#include "engine/programs/holes.h"

namespace ulpfuzz::programs {
namespace {

constexpr std::int64_t kLargestSource = 1500;
constexpr std::int64_t kLargestTensor = 12'000;
// A described call's tensors are written out in full.
constexpr std::int64_t kLargestDescribed = 48;
constexpr int kTriesForEachStep = 4;
// The groups that the engine knows by name. Any other is only a weight.
const std::string kViews = "view";
const std::string kWrites = "write";
const std::string kDescribed = "described";
const std::string kChanges = "change";

Palette draw_palette(const Generator& generator, Random& random) {
  Palette palette{.is_hostile = random.chance(0.15)};
  // In the order of DType.
  constexpr std::array kWeights = {5.0, 0.8, 1.0, 1.2, 0.15, 0.0, 1.6, 1.0, 0.4, 1.0, 1.0, 1.2};
  for (std::int64_t i = random.between(1, 3); i > 0; --i) {
    const auto dtype = static_cast<DType>(random.weighted(kWeights));
    palette.dtypes.push_back(generator.dtypes.empty() ? dtype : pick(generator.dtypes, random));
  }
  // Vector loops take 8 or 16 elements at a time, and sizes of 0 and 1 are specialised.
  for (std::int64_t i = random.between(1, 3); i > 0; --i)
    palette.sizes.push_back(
        random.chance(0.015) ? 0 : random.one_of({1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 19, 33, 70}));
  return palette;
}

class Grower {
 public:
  Grower(const Growth& growth, Random& random)
      : growth_(growth),
        rules_(growth.runner.rules()),
        random_(random),
        palette_(draw_palette(growth.generator, random)) {
    // Each program leans on a few groups, so that rare sequences of them occur.
    for (const auto& [name, group] : rules_.groups) {
      groups_.push_back(name);
      const bool is_empty = group.rules.empty() && name != kDescribed;
      weights_.push_back(is_empty ? 0 : group.weight * random.one_of({0.1, 0.5, 1.0, 1.0, 3.0}));
    }
  }

  std::optional<Listing> run() {
    if (!(growth_.mutates && random_.chance(0.2) && start_from_parent()) && !start_afresh())
      return std::nullopt;
    const std::int64_t most = growth_.most_steps;
    const std::int64_t wanted =
        std::min(most, std::ssize(listing_.steps()) +
                           random_.between(3, random_.between(6, std::max<std::int64_t>(most, 6))));
    for (std::int64_t tries = kTriesForEachStep * wanted; tries > 0 && std::ssize(listing_.steps()) < wanted;
         --tries) {
      const std::string& group = groups_[random_.weighted(weights_)];
      group == kDescribed ? add_described() : add_step(group, true);
    }
    if (listing_.steps().empty()) return std::nullopt;
    choose_results();
    add_calls();
    return std::move(listing_);
  }

 private:
  Scope scope_of(Listing& listing) {
    return {listing, forms_, rules_, palette_, growth_.generator.dialect().dtype_prefix, random_};
  }

  bool start_from_parent() {
    std::optional<Listing> parent = growth_.memory.draw_parent(random_);
    if (!parent) return false;
    std::erase_if(parent->lines, [&](const Line& each) { return each.is_inside && random_.chance(0.25); });
    parent->results.clear();
    parent->calls = {{.salt = random_.next()}};
    mend(*parent);
    parent->results.clear();
    if (random_.chance(0.5)) {
      const DType from = pick(parent->sources, random_).dtype;
      for (Source& each : parent->sources) {
        if (each.dtype != from || each.role != Source::Role::kTensor || each.literal) continue;
        each.dtype = palette_.dtypes.front();
        each.needs_gradient = each.needs_gradient && is_inexact(each.dtype);
      }
    }
    return adopt(std::move(*parent));
  }

  bool start_afresh() {
    Listing listing;
    listing.takes_gradients = growth_.may_take_gradients && random_.chance(0.2);
    if (listing.takes_gradients && growth_.generator.dtypes.empty())
      palette_.dtypes.front() =
          random_.one_of({DType::kFloat32, DType::kFloat32, DType::kFloat64, DType::kBFloat16});
    if (random_.chance(0.07)) listing.context = rules_.spell("context");
    for (std::int64_t i = random_.between(1, 2); i > 0; --i) {
      Shape shape(random_.weighted({0.4, 2, 4, 3, 2}));
      for (std::int64_t& size : shape) size = pick(palette_.sizes, random_);
      while (element_count(shape) > std::min(kLargestSource, growth_.generator.max_elements)) {
        std::int64_t& largest = *std::ranges::max_element(shape);
        largest = largest > 3 ? random_.between(2, 3) : largest - 1;
      }
      scope_of(listing).add_tensor(i == 1 ? palette_.dtypes.front() : pick(palette_.dtypes, random_), shape);
    }
    if (!adopt(std::move(listing))) return false;
    // Arguments that are strided, or views of one another.
    while (rules_.groups.contains(kViews) && growth_.generator.dialect().has_strides && random_.chance(0.4))
      add_step(kViews, false);
    return true;
  }

  // Keeps the listing if the library runs it, and its new tensors are worth going on from.
  bool adopt(Listing listing) {
    if (growth_.memory.is_known_to_fail(listing) || std::ssize(listing.steps()) > growth_.most_steps)
      return false;
    std::optional<Forms> forms = growth_.runner.forms_of(listing, listing.calls.front());
    if (!forms || forms->empty()) return false;
    for (const auto& [variable, form] : *forms) {
      const std::int64_t count = element_count(form.shape);
      // NaN and empty tensors spread, and would hide every later fault.
      const bool was_dull = forms_.contains(variable) && (!forms_.at(variable).is_finite || count == 0);
      const bool is_dull = !was_dull && ((!form.is_finite && !palette_.is_hostile) ||
                                         (count == 0 && std::ranges::count(palette_.sizes, 0) == 0));
      if (count > kLargestTensor || form.shape.size() > 6 || (is_dull && random_.chance(0.9))) return false;
    }
    listing_ = std::move(listing);
    forms_ = std::move(*forms);
    return true;
  }

  [[nodiscard]] std::int64_t aliases_of(const Form& form) const {
    return std::ranges::count_if(forms_,
                                 [&](const auto& each) { return each.second.storage == form.storage; }) -
           1;
  }

  // Later tensors are likelier, and so is any alias of what was just written.
  Variable draw_lead(bool is_written) {
    std::vector<Variable> variables;
    std::vector<double> weights;
    const Line* last = listing_.lines.empty() ? nullptr : &listing_.lines.back();
    const std::vector<Variable> written =
        last != nullptr && !last->sets ? last->reads() : std::vector<Variable>{};
    for (const auto& [variable, form] : forms_) {
      double weight =
          last != nullptr && last->sets == variable ? 1.0 + 0.6 * static_cast<double>(forms_.size()) : 1;
      if (!written.empty() && forms_.contains(written.front()) &&
          forms_.at(written.front()).storage == form.storage)
        weight *= 4;
      if (is_written) weight *= form.overlaps_itself ? 0 : (aliases_of(form) > 0 ? 3 : 1);
      if (is_written && !is_plain_value(variable)) weight = 0;
      variables.push_back(variable);
      weights.push_back(is_plain_value(variable) ? weight : weight / 8);
    }
    return variables[random_.weighted(weights)];
  }

  // Indices must stay in range and distinct, and a described call's tensors inside its domain.
  [[nodiscard]] bool is_plain_value(Variable variable) const {
    return std::ranges::none_of(listing_.sources, [&](const Source& each) {
      const bool is_special = each.role != Source::Role::kTensor || each.literal;
      return is_special && forms_.contains(each.variable) &&
             forms_.at(each.variable).storage == forms_.at(variable).storage;
    });
  }

  const Rule* draw_rule(const std::string& group, Variable lead) {
    const Form& form = forms_.at(lead);
    const std::vector<Rule>& rules = rules_.groups.at(group).rules;
    const bool may_write = !form.overlaps_itself && is_plain_value(lead);
    std::vector<double> weights;
    for (const Rule& rule : rules)
      weights.push_back(rule.fits(form.dtype, form.shape) && (may_write || !rule.writes())
                            ? growth_.memory.weight_of(rule.name)
                            : 0);
    const std::int64_t drawn = random_.weighted(weights);
    return weights[drawn] > 0 ? &rules[drawn] : nullptr;
  }

  void add_step(const std::string& group, bool is_inside) {
    const Variable lead = draw_lead(group == kWrites);
    const Rule* rule = draw_rule(group, lead);
    if (rule == nullptr) return;
    Listing longer = listing_;
    Scope scope = scope_of(longer);
    std::vector<Line> lines = fill_rule(*rule, lead, scope);
    if (lines.size() > 1 && !rule->writes() && random_.chance(0.5))
      miss_narrowly(lines[random_.between(0, std::ssize(lines) - 1)].text, random_);
    for (Line& line : lines) {
      line.is_inside = is_inside;
      longer.lines.push_back(std::move(line));
    }
    const auto is_large = [](const Source& each) { return element_count(each.shape) > kLargestTensor; };
    if (std::ranges::none_of(longer.sources, is_large)) adopt(std::move(longer));
  }

  // A call that a description draws, with all its options, on tensors of its own.
  void add_described() {
    if (growth_.generator.bindings.empty()) return;
    const Binding& binding = *pick(growth_.generator.bindings, random_);
    const Op& op = *binding.op;
    // Where only checks define a result, two sound implementations may differ.
    if (binding.form > CallVariant::kMethod || op.has_line(Statement::Form::kOutShape) || op.is_random() ||
        op.is_opaque())
      return;
    Generator small = growth_.generator;
    small.max_elements = std::min(small.max_elements, kLargestDescribed);
    std::optional<TestCase> test = draw_case(small, binding, Length::kShort, random_);
    if (!test || test->program.steps.size() != 1 || test->program.steps.front().kind != Step::Kind::kCall ||
        !is_defined(*test))
      return;
    Listing longer = listing_;
    for (Operand& operand : test->program.operands) {
      const Tensor& tensor = *operand.tensor;
      operand.name = name_of_variable(
          scope_of(longer).add_source({.dtype = tensor.dtype,
                                       .shape = tensor.shape,
                                       .needs_gradient = kind_of(tensor.dtype) == Kind::kReal,
                                       .literal = operand.tensor}));
    }
    const Variable result = longer.next_variable++;
    const std::string call =
        step_text(test->program, test->program.steps.front(), growth_.generator.dialect().dtype_prefix);
    longer.lines.push_back({binding.api.substr(binding.api.rfind('.') + 1), kDescribed,
                            name_of_variable(result) + " = " + call, test->drawn.dtype(), result});
    adopt(std::move(longer));
  }

  // Extreme values are left to the calls that a formula judges, which knows where any answer is legal.
  static bool is_defined(const TestCase& test) {
    return std::ranges::all_of(test.program.operands, [](const Operand& operand) {
      const Tensor& tensor = *operand.tensor;
      for (std::int64_t i = 0; i < tensor.count() && is_inexact(tensor.dtype); ++i) {
        if (!is_ordinary(format_of(tensor.dtype), magnitude(tensor.at(i)))) return false;
      }
      return true;
    });
  }

  // Returning a value keeps it from being fused away, so most intermediates are not returned.
  void choose_results() {
    mend(listing_);
    for (const std::size_t i : listing_.steps()) {
      const std::optional<Variable> variable = listing_.lines[i].sets;
      if (variable && std::ranges::count(listing_.results, *variable) == 0 && random_.chance(0.12))
        listing_.results.push_back(*variable);
    }
    std::ranges::sort(listing_.results);
    prune(listing_, forms_, true);
  }

  // Gives one argument other strides, or makes two share memory.
  void add_change(Call& call) {
    std::vector<Variable> parameters = listing_.parameters();
    std::erase_if(parameters, [&](Variable each) { return !forms_.contains(each) || !is_plain_value(each); });
    if (parameters.empty() || !rules_.groups.contains(kChanges)) return;
    const Variable changed = pick(parameters, random_);
    const Variable other = pick(parameters, random_);
    const Rule* rule = draw_rule(kChanges, changed);
    if (rule == nullptr || forms_.at(changed).dtype != forms_.at(other).dtype) return;
    const std::string text = filled_template(
        rule->lines.front(), {{"x", name_of_variable(changed)}, {"y", name_of_variable(other)}});
    call.changes.push_back(text);
  }

  // New values cost no compilation. New sizes, strides and Python numbers do, so only some programs get them,
  // and mostly where the compiler may reuse its code. A third value of a number shows a stale one.
  void add_calls() {
    const std::span options(rules_.options);
    const bool varies = random_.chance(options.size() > 1 ? 0.3 : 0.1);
    const bool is_static = options.size() == 1 || random_.chance(varies ? 0.15 : 0.8);
    listing_.options = is_static ? options.front() : pick(options.subspan(1), random_);
    const std::size_t wanted = varies && is_static ? 2 : 3;
    for (int tries = 0; tries < 8 && listing_.calls.size() < wanted; ++tries) {
      Call call{.salt = random_.next(), .scalar_salt = varies ? random_.next() : 0};
      for (const Source& source : listing_.sources) {
        for (const std::int64_t size : source.shape) {
          if (varies && tries < 6 && size > 1 && random_.chance(0.3))
            call.sizes[size] = std::max<std::int64_t>(1, size + random_.one_of({1, 1, 2, 3, 8, -1, -1}));
        }
      }
      if (varies && random_.chance(0.4)) add_change(call);
      const auto is_large = [](const auto& each) {
        return element_count(each.second.shape) > 4 * kLargestTensor;
      };
      const std::optional<Forms> forms = growth_.runner.forms_of(listing_, call);
      if (forms && std::ranges::none_of(*forms, is_large)) listing_.calls.push_back(std::move(call));
    }
  }

  const Growth& growth_;
  const Rules& rules_;
  Random& random_;
  Palette palette_;
  std::vector<std::string> groups_;
  std::vector<double> weights_;
  Listing listing_;
  Forms forms_;
};

}  // namespace

std::optional<Listing> grow(const Growth& growth, Random& random) { return Grower(growth, random).run(); }

}  // namespace ulpfuzz::programs
