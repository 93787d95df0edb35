#include "engine/trace/as_made.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/program/text.h"
#include "core/spec/inner_call.h"
#include "engine/generate/constraints.h"
#include "engine/generate/transforms.h"
#include "engine/trace/domain.h"
#include "engine/trace/tensor_values.h"

namespace ulpfuzz {
namespace {

// Past this much work, evaluating the whole function for one element of its gradient is too slow.
constexpr Extended kCostlyFunction = 100'000;

// A step of a recorded formula may be `op.NAME`, with that op's arguments as its keywords.
constexpr std::string_view kOpPrefix = "op.";

// The step says which op it is, so a binding only lends the op its library, and none of its conditions.
std::vector<Match> matches_by_name(const std::string& name, const GivenArguments& given,
                                   const MatchQuestion& about, const Catalog& catalog) {
  const auto binding =
      std::ranges::find_if(catalog.bindings(), [&](const Binding& each) { return each.op->name == name; });
  if (binding == catalog.bindings().end()) return {};
  const std::vector<const Statement*> lines = binding->op->arguments();
  std::vector<Expr> names(given.size(), {Expr::Form::kName});
  Correspondence pairs;
  for (std::size_t i = 0; i < given.size(); ++i) {
    names[i].slot =
        static_cast<int>(std::ranges::find(lines, given[i].first, &Statement::name) - lines.begin());
    if (names[i].slot == std::ssize(lines)) return {};
    pairs.emplace_back(&names[i], given[i].second);
  }
  const BindingRule unconditional;
  std::optional<Match> one =
      match({binding->op, &unconditional}, {pairs, about.forms, about.result_dtype, about.dialect});
  if (!one) return {};
  one->binding = &*binding;
  return {std::move(*one)};
}

std::string key_of(const Value& value, const std::vector<RecordedTensor>& forms) {
  if (value.is<NodeId>()) {
    const int index = value.as<NodeId>().index;
    return fmt::format("{}:{}{}", index, name_of(forms[index].dtype), tuple_text(forms[index].shape));
  }
  if (!value.is<Value::List>()) return value_text(value);
  std::string key = "[";
  for (const Value& item : value.as<Value::List>()) key += key_of(item, forms) + ',';
  return key + ']';
}

void name_and_mark(Program& program, const Match& match) {
  const std::vector<const Statement*> lines = match.binding->op->arguments();
  for (std::size_t i = lines.size(); i-- > 0;) {
    if (!match.arguments[i].is<NodeId>()) continue;
    Operand& operand = program.operands[match.arguments[i].as<NodeId>().index];
    operand.name = lines[i]->name;
    operand.is_written =
        operand.is_written || std::ranges::count(match.binding->rule->written, operand.name) > 0;
  }
  const Argument* out = out_of(program.steps.back());
  const auto* slot = out == nullptr ? nullptr : std::get_if<Slot>(&out->value);
  if (slot != nullptr && !match.requests.contains(slot->index)) program.operands[slot->index].name = "out";
}

// The nodes from `first` on are the results of a graph's earlier steps.
void link_results(Value& argument, int first, const std::vector<Link>& links) {
  if (argument.is<Value::List>()) {
    Value::List items = argument.items();
    for (Value& each : items) link_results(each, first, links);
    argument = {std::move(items)};
  } else if (argument.is<NodeId>() && argument.as<NodeId>().index >= first) {
    argument = {links[argument.as<NodeId>().index - first]};
  }
}

// Makes stand-ins symmetric or well conditioned, where the op needs that.
void fit_stand_ins(Program& program, const RecordedCall& recorded, const Match& match) {
  for (const auto& [index, request] : match.requests) {
    Operand& operand = program.operands[index];
    const Shape& shape = operand.tensor->shape;
    if (!recorded.tensors[index].at && shapes_matrices(request.constraints) &&
        request.shape.size() == shape.size() && shape.back() == shape[shape.size() - 2] &&
        !is_expanded(shape, operand.layout))
      operand.tensor = std::make_shared<const Tensor>(made_to_meet(*operand.tensor, request.constraints));
  }
}

bool covers_all_values(const Match& match) {
  return std::ranges::all_of(match.requests, [](const auto& each) {
    return std::ranges::all_of(each.second.constraints, &Constraint::is_preference);
  });
}

// Gives each 64-bit output the 32-bit dtype that it was recorded with. Returns whether the library may then
// have computed with fewer digits than the formula allows for. Integers are exact in either width.
bool narrow_outputs(Formula& formula, const RecordedCall& recorded) {
  using enum DType;
  constexpr std::array kNarrowed = {std::pair{kInt64, kInt32}, std::pair{kUInt64, kUInt32},
                                    std::pair{kFloat64, kFloat32}, std::pair{kComplex128, kComplex64}};
  bool loses_digits = recorded.tensors.empty();
  for (std::size_t i = 0; i < std::min(formula.outputs.size(), recorded.outputs.size()); ++i) {
    DType& dtype = formula.outputs[i].dtype;
    if (std::ranges::count(kNarrowed, std::pair{dtype, recorded.outputs[i].dtype}) == 0) continue;
    dtype = recorded.outputs[i].dtype;
    loses_digits = loses_digits || is_inexact(dtype);
  }
  return loses_digits;
}

}  // namespace

bool has_forms(const Formula& formula, const std::vector<RecordedTensor>& forms) {
  return std::ranges::equal(formula.outputs, forms, [](const Output& a, const RecordedTensor& b) {
    return a.shape == b.shape && a.dtype == b.dtype;
  });
}

std::optional<Formula> formula_of(const Case& drawn, const Dialect& dialect, bool for_derivatives) {
  try {
    return build_formula(drawn.steps, drawn.tensors(), dialect, for_derivatives);
  } catch (const UserError&) {
    return std::nullopt;
  } catch (const SpecError&) {
    return std::nullopt;
  }
}

std::vector<SharedTensor> Recogniser::tensors_of(const RecordedCall& recorded, std::uint64_t seed) const {
  Random seeds(seed);
  std::vector<SharedTensor> tensors;
  for (const RecordedTensor& each : recorded.tensors) {
    Tensor tensor = values_of(each, recording_, seeds.next());
    if (recorded.cast_to && kind_of(each.dtype) == Kind::kReal) tensor = converted(tensor, *recorded.cast_to);
    tensors.push_back(std::make_shared<const Tensor>(std::move(tensor)));
  }
  return tensors;
}

const std::vector<Match>& Recogniser::matches_of(const RecordedStep& step,
                                                 const std::vector<RecordedTensor>& forms,
                                                 const std::function<NodeId(Slot)>& node_of) {
  const Dialect& dialect = catalog_.dialect();
  GivenArguments given;
  for (const Argument& each : step.step.arguments) given.emplace_back("", value_of(each, node_of));
  for (const auto& [name, each] : step.step.keywords) given.emplace_back(name, value_of(each, node_of));
  const std::optional<DType> result =
      step.results.empty() ? std::nullopt : std::optional(step.results.front().dtype);
  std::string key = step.api + std::string(result ? name_of(*result) : "");
  for (const auto& [name, value] : given) key += fmt::format(" {}={}", name, key_of(value, forms));
  const auto [entry, is_new] = matches_.try_emplace(std::move(key));
  std::vector<Match>& found = entry->second;
  const auto api = recording_.apis.find(step.api);
  if (!is_new || api == recording_.apis.end()) return found;
  if (step.api.starts_with(kOpPrefix)) {
    found = matches_by_name(step.api.substr(kOpPrefix.size()), given, {{}, forms, result, dialect}, catalog_);
    return found;
  }
  std::set<std::string> names(api->second.names.begin(), api->second.names.end());
  names.insert({step.api, meaning_of(step.api, dialect)});
  std::map<const BindingRule*, const Binding*> chosen;
  std::vector<const BindingRule*> in_order;
  const auto merit = [&](const Binding& each) {
    return std::pair(each.api == step.api,
                     (each.form == CallVariant::kOut) == (out_of(step.step) != nullptr));
  };
  for (const Binding& binding : catalog_.bindings()) {
    if (!names.contains(binding.api) || !is_one_call(*binding.rule) || binding.op->is_opaque()) continue;
    const auto [best, is_first] = chosen.try_emplace(binding.rule, &binding);
    if (is_first) in_order.push_back(binding.rule);
    if (merit(binding) > merit(*best->second)) best->second = &binding;
  }
  for (const BindingRule* rule : in_order) {
    // An op with a wider domain may follow, for values that this one does not cover.
    if (!found.empty() && found.back().distance == 0 && covers_all_values(found.back())) break;
    for (const Correspondence& pairs : correspondences(given, rule->call, api->second, dialect)) {
      std::optional<Match> one = match(*chosen[rule], {pairs, forms, result, dialect});
      if (!one) continue;
      found.push_back(std::move(*one));
      break;
    }
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Match& a, const Match& b) { return a.distance < b.distance; });
  return found;
}

TestCase Recogniser::opaque(const std::string& api, bool is_arbitrary) const {
  const std::string name = "call_of_" + api.substr(api.rfind('.') + 1);
  const std::string text = fmt::format("op {0} {{ out y: {1} }}\nlibrary {2} {{ {0}: {2}.{0}() }}", name,
                                       is_arbitrary ? "arbitrary" : "unknown", catalog_.dialect().library);
  const auto learned = std::const_pointer_cast<LearnedOp>(catalog_.compile_learned(text, api));
  learned->op.name = api.substr(api.rfind('.') + 1);
  learned->binding.api = api;
  TestCase test{{{{&learned->op}}}, {&learned->binding}};
  test.formula = build_formula(test.drawn.steps, {}, catalog_.dialect());
  test.learned = learned;
  test.origin = Origin::kRecorded;
  return test;
}

AsMade Recogniser::unrecognised(const RecordedCall& recorded, Program program, std::string reason) const {
  TestCase test = opaque(recorded.steps.back().api, recorded.is_draw);
  const std::vector<RecordedTensor>& forms = recorded.steps.back().results;
  std::vector<Output>& outputs = test.formula.outputs;
  outputs.resize(std::max<std::size_t>(forms.size(), 1), outputs.front());
  for (std::size_t i = 0; i < forms.size(); ++i) {
    std::tie(outputs[i].dtype, outputs[i].shape) = std::tie(forms[i].dtype, forms[i].shape);
    if (forms.size() > 1) outputs[i].item = static_cast<int>(i);
  }
  test.drawn = case_for(program, std::move(test.drawn.steps));
  test.program = std::move(program);
  test.set_may_be_invalid(true);
  return {std::move(test), {}, std::move(reason)};
}

AsMade Recogniser::without_formula(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                                   std::string reason) const {
  Program program = call_for(recorded, tensors, catalog_.dialect());
  // Every target then draws the same numbers.
  if (recorded.is_random) program.state.seeding = {catalog_.dialect().seed_function, 0};
  return unrecognised(recorded, std::move(program), std::move(reason));
}

AsMade Recogniser::changes_of(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors) const {
  RecordedCall writing = recorded;
  writing.steps.back().results.clear();
  for (const int each : recorded.changed) {
    writing.steps.back().results.push_back(recorded.tensors[each]);
    writing.steps.back().results.back().dtype = tensors[each]->dtype;
  }
  AsMade made = without_formula(writing, tensors, "no description says what it writes to its arguments");
  made.test.program.results = recorded.changed;
  for (Output& each : made.test.formula.outputs) each.item = -1;
  return made;
}

AsMade Recogniser::recognise(const RecordedCall& recorded, std::vector<SharedTensor> tensors) {
  const Dialect& dialect = catalog_.dialect();
  Program plain = call_for(recorded, tensors, dialect);
  if (recorded.is_random) plain.state.seeding = {dialect.seed_function, 0};
  std::vector<RecordedTensor> forms = recorded.tensors;
  for (std::size_t i = 0; i < forms.size(); ++i) forms[i].dtype = tensors[i]->dtype;
  const std::vector<Match>& matches =
      matches_of(recorded.steps.front(), forms, [](Slot slot) { return NodeId{slot.index}; });
  std::optional<AsMade> best;
  for (const Match& match : matches) {
    if (recorded.is_random && !match.binding->op->is_random()) continue;
    Program program = plain;
    name_and_mark(program, match);
    fit_stand_ins(program, recorded, match);
    AsMade made{{case_for(program, {{match.binding->op, match.arguments}}), {match.binding}},
                {match},
                recorded.caveat};
    std::optional<Formula> formula = formula_of(made.test.drawn, dialect);
    if (!formula) continue;
    if (made.caveat.empty()) made.caveat = caveat_about(match, made.test.drawn.tensors());
    // A result that is written to a tensor takes its dtype.
    if (!recorded.written.empty() && formula->outputs.size() == 1 && recorded.outputs.size() == 1 &&
        std::exchange(formula->outputs.front().dtype, recorded.outputs.front().dtype) !=
            recorded.outputs.front().dtype)
      made.caveat = kConvertedAsWritten;
    if (recorded.has_narrow_defaults && narrow_outputs(*formula, recorded) && made.caveat.empty())
      made.caveat = "the script has 64-bit types turned off";
    const bool is_certain =
        made.is_drawable() && !(match.has_converted_number && !recorded.outputs.empty() &&
                                formula->outputs.front().dtype != recorded.outputs.front().dtype);
    // A factory has the default dtype, and the caveat is then that the script has changed it.
    const bool has_own_default =
        recorded.tensors.empty() && (!recorded.caveat.empty() || recorded.has_narrow_defaults) &&
        std::ranges::equal(formula->outputs, recorded.outputs, {}, &Output::shape, &RecordedTensor::shape);
    if (!recorded.outputs.empty() && !has_forms(*formula, recorded.outputs) && !is_certain &&
        !has_own_default)
      continue;
    for (std::size_t i = 0; has_own_default && i < recorded.outputs.size(); ++i) {
      if (kind_of(formula->outputs[i].dtype) == kind_of(recorded.outputs[i].dtype))
        formula->outputs[i].dtype = recorded.outputs[i].dtype;
    }
    made.test.formula = std::move(*formula);
    made.test.program = std::move(program);
    made.test.origin = Origin::kRecorded;
    if (!best || made.caveat.empty()) best = std::move(made);
    if (best->caveat.empty()) break;
  }
  if (best) return std::move(*best);
  const bool is_described =
      std::ranges::count(catalog_.bindings(), recorded.steps.front().api, &Binding::api) > 0;
  return without_formula(
      recorded, tensors,
      is_described || !matches.empty() ? "no description has these arguments" : "nothing describes this API");
}

AsMade Recogniser::recognise_output(const RecordedCall& recorded, const std::vector<SharedTensor>& tensors,
                                    std::size_t output) {
  const auto first = static_cast<int>(tensors.size());
  const Slot result = recorded.results[output].value_or(Slot{});
  if (!recorded.results[output] || result.index < first)
    return unrecognised(recorded, call_for(recorded, tensors, catalog_.dialect()),
                        "no step makes this output");
  RecordedCall part = recorded;
  std::set<int> needed = {result.index};
  for (int slot = result.index; slot >= first; --slot) {
    if (needed.contains(slot))
      renumber(part.steps[slot - first].step, [&](int used) { return *needed.insert(used).first; });
  }
  part.steps.clear();
  std::vector<RecordedTensor> forms = recorded.tensors;
  std::vector<Link> links;
  std::vector<int> first_forms;
  for (auto slot = needed.lower_bound(first); slot != needed.end(); ++slot) {
    RecordedStep& step = part.steps.emplace_back(recorded.steps[*slot - first]);
    renumber(step.step, [&](int used) {
      return used < first
                 ? used
                 : first + static_cast<int>(std::distance(needed.lower_bound(first), needed.find(used)));
    });
    first_forms.push_back(static_cast<int>(forms.size()));
    forms.insert(forms.end(), step.results.begin(), step.results.end());
    for (int item = 0; item < std::ssize(step.results); ++item)
      links.push_back({static_cast<int>(part.steps.size()) - 1, item});
  }
  Program program = call_for(part, tensors, catalog_.dialect());
  AsMade made{{case_for(program, {})}};
  const auto node_of = [&](Slot slot) {
    return NodeId{slot.index < first ? slot.index : first_forms[slot.index - first] + std::max(slot.item, 0)};
  };
  for (const RecordedStep& step : part.steps) {
    const std::vector<Match>& matches = matches_of(step, forms, node_of);
    if (matches.empty())
      return unrecognised(part, std::move(program), fmt::format("no description has its step {}", step.api));
    Application application{matches.front().binding->op, matches.front().arguments};
    for (Value& each : application.arguments) link_results(each, first, links);
    made.test.drawn.steps.push_back(std::move(application));
    made.test.bindings.push_back(matches.front().binding);
    made.matches.push_back(matches.front());
    if (made.caveat.empty()) made.caveat = caveat_about(matches.front(), tensors);
  }
  made.test.drawn.followers.assign(made.test.bindings.begin() + 1, made.test.bindings.end());
  std::optional<Formula> formula = formula_of(made.test.drawn, catalog_.dialect());
  if (!formula || !has_forms(*formula, part.steps.back().results) || formula->outputs.size() > 1)
    return unrecognised(part, std::move(program), "its steps have no formula together");
  made.test.formula = std::move(*formula);
  made.test.program = std::move(program);
  made.test.origin = Origin::kRecorded;
  return made;
}

AsMade Recogniser::gradient_of(const AsMade& forward, int input, Input seed, const Layout& layout,
                               std::size_t which) const {
  AsMade made = derivative_of(forward, {{Derivative::Mode::kReverse, input}}, {std::move(seed)}, which);
  if (!made.test.drawn.derivatives.empty()) made.test.program.operands.back().layout = layout;
  return made;
}

AsMade Recogniser::derivative_of(const AsMade& forward, std::vector<Derivative> derivatives,
                                 std::vector<Input> seeds, std::size_t which) const {
  AsMade none{forward.test, {}, forward.matches.empty() ? forward.caveat : "it has no formula"};
  if (which >= forward.test.formula.outputs.size()) return none;
  AsMade made = forward;
  made.output = which;
  TestCase& test = made.test;
  Case& drawn = test.drawn;
  const Output output = test.formula.outputs[which];
  if (!output.reference && !made.matches.empty()) return none;
  const auto is_alike = [&](const Input& each) {
    return !is_inexact(each.tensor->dtype) || real_dtype(each.tensor->dtype) == real_dtype(output.dtype);
  };
  if (made.caveat.empty() && !std::ranges::all_of(drawn.inputs, is_alike))
    made.caveat = "a mixed call may round its gradient to any of its dtypes";
  const bool trusts_function =
      output.reference && test.formula.graph.work_for(output.reference) > kCostlyFunction;
  const auto is_finite_everywhere = [](const Input& each) {
    return !is_inexact(each.tensor->dtype) || meets(*each.tensor, {{Constraint::Rule::kFinite}});
  };
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    derivatives[i].seed = static_cast<int>(drawn.inputs.size());
    derivatives[i].trusts_function = trusts_function;
    drawn.inputs.push_back(std::move(seeds[i]));
  }
  drawn.derivatives = std::move(derivatives);
  if (made.caveat.empty() && !std::ranges::all_of(drawn.inputs, is_finite_everywhere))
    made.caveat = "an input is not finite";
  if (made.matches.empty()) {
    test.formula = build_formula(drawn.steps, drawn.tensors(), catalog_.dialect());
    test.formula.outputs = {output};
  } else if (std::optional<Formula> formula = formula_of(drawn, catalog_.dialect(), true)) {
    test.formula = std::move(*formula);
    // A plan differentiates the first output that has a formula.
    for (Output& earlier : std::span(test.formula.outputs).first(which)) earlier.reference = {};
  } else {
    return none;
  }
  if (drawn.inputs.size() != test.program.operands.size() + seeds.size() || !apply_plan(test, catalog_))
    return none;
  test.program.made_bytes *= 2;
  return made;
}

}  // namespace ulpfuzz
