#include "engine/generate/lowering.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/spec/inner_call.h"
#include "core/spec/interpreter.h"

namespace ulpfuzz {
namespace {

bool is_one_pure_step(const Binding* binding) {
  return is_one_call(*binding->rule) && binding->rule->written.empty();
}

// One of the binding's calls, with no arguments yet.
Step step_for(const Expr& call, const Binding& binding) {
  if (is_member_call(call)) return {call.name.substr(1), true};
  if (is_harness_call(call)) return {call.name.substr(kHarnessPrefix.size())};
  if (&call != api_call(binding.rule->call)) return {call.name};
  return {binding.callee, binding.form == CallVariant::kMethod || binding.form == CallVariant::kInplace};
}

class Lowering {
 public:
  Lowering(const std::vector<Application>& steps, const std::vector<const Binding*>& bindings,
           Formula& formula, const Dialect& dialect)
      : steps_(steps), bindings_(bindings), formula_(formula), context_{formula.graph, dialect} {}

  std::optional<Program> run(std::span<const Input> inputs, LayoutChoice out_layout) {
    input_count_ = static_cast<int>(inputs.size());
    for (const Input& input : inputs)
      program_.operands.push_back({input.name, input.tensor, make_layout(input.tensor->shape, input.layout)});
    const CallVariant form = bindings_.front()->form;
    // Only a later step may overwrite what a chain goes on to read.
    if (steps_.size() > 1 && form > CallVariant::kMethod) return std::nullopt;
    if (form == CallVariant::kOut) add_out_operands(out_layout);
    if (steps_.size() > 1 && !std::ranges::all_of(bindings_, is_one_pure_step)) return std::nullopt;
    if (steps_.front().op->is_random() || formula_.step_outputs.front().front().is_unknown) add_seeding();
    if (!mark_written()) return std::nullopt;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (!located(bindings_[i]->rule->where, [&] { return add_step(i); })) return std::nullopt;
    }
    Step& last = program_.steps.back();
    if (form == CallVariant::kOut) {
      std::vector<Argument> outs;
      for (const int slot : program_.results) outs.push_back({Slot{slot}});
      last.keywords.emplace_back("out", outs.size() == 1 ? outs.front() : Argument{outs});
    } else if (form != CallVariant::kInplace) {
      program_.results = {static_cast<int>(program_.operands.size() + program_.steps.size()) - 1};
    } else if (!write_in_place(last)) {
      return std::nullopt;
    }
    return std::move(program_);
  }

 private:
  void add_out_operands(LayoutChoice layout) {
    const std::vector<Output>& outputs = formula_.step_outputs.back();
    for (const Output& output : outputs) {
      program_.results.push_back(static_cast<int>(program_.operands.size()));
      program_.operands.push_back(
          {outputs.size() == 1 ? "out" : "out_" + output.name,
           std::make_shared<const Tensor>(filled(output.dtype, output.shape, guard_of(output.dtype))),
           make_layout(output.shape, layout), true});
    }
  }

  void add_seeding() {
    const std::vector<const Statement*> arguments = steps_.front().op->arguments();
    const auto seed = std::ranges::find(arguments, "seed", &Statement::name) - arguments.begin();
    if (seed < std::ssize(arguments))
      program_.state.seeding = {context_.dialect.seed_function, steps_.front().arguments[seed].integer()};
  }

  // Returns false if a written tensor overlaps itself.
  bool mark_written() {
    const std::vector<const Statement*> arguments = steps_.front().op->arguments();
    for (const std::string& name : bindings_.front()->rule->written) {
      const Value& value =
          steps_.front().arguments[std::ranges::find(arguments, name, &Statement::name) - arguments.begin()];
      for (const Value& each : value.is<Value::List>() ? value.as<Value::List>() : Value::List{value}) {
        if (!each.is<NodeId>()) continue;
        Operand& operand = program_.operands[each.as<NodeId>().index];
        operand.is_written = true;
        if (is_expanded(operand.tensor->shape, operand.layout)) return false;
      }
    }
    return true;
  }

  bool write_in_place(const Step& step) {
    const auto* slot = std::get_if<Slot>(&step.arguments.front().value);
    if (slot == nullptr || slot->index >= std::ssize(program_.operands)) return false;
    Operand& operand = program_.operands[slot->index];
    const Output& output = formula_.step_outputs.back().front();
    operand.is_written = true;
    program_.results = {slot->index};
    const bool fits = output.dtype == operand.tensor->dtype && output.shape == operand.tensor->shape;
    return (fits || output.is_unknown) && !is_expanded(operand.tensor->shape, operand.layout);
  }

  bool add_step(std::size_t index) {
    const Binding& binding = *bindings_[index];
    const BindingRule& rule = *binding.rule;
    Frame frame = formula_.arguments[index];
    frame.resize(static_cast<std::size_t>(rule.frame_size));
    if (rule.when && !evaluate(*rule.when, frame, context_).as<bool>()) return false;
    if (lacks_dtype(rule, index)) return false;
    Step step = step_for(rule.call, binding);
    add_arguments(rule.call, frame, index, step);
    if (binding.form == CallVariant::kInplace || binding.form == CallVariant::kOut || !rule.written.empty())
      step.kind = Step::Kind::kWrite;
    const auto* receiver = step.is_method ? std::get_if<Slot>(&step.arguments.front().value) : nullptr;
    const bool overwrites_input = index > 0 && binding.form == CallVariant::kInplace && receiver != nullptr &&
                                  receiver->index < input_count_;
    const bool fits = (!step.is_method || receiver != nullptr) && !overwrites_input;
    program_.steps.push_back(std::move(step));
    if (rule.applied) {
      Step applied;
      add_arguments(*rule.applied, frame, index, applied);
      apply_layer(program_, std::move(applied), context_.dialect);
    }
    return fits;
  }

  [[nodiscard]] bool lacks_dtype(const BindingRule& rule, std::size_t step) const {
    const Dialect& dialect = context_.dialect;
    const auto is_lacking = [&](const Output& output) {
      return std::ranges::count(dialect.lacks, name_of(output.dtype)) > 0;
    };
    return rule.library != dialect.library && std::ranges::any_of(formula_.step_outputs[step], is_lacking);
  }

  void add_arguments(const Expr& call, Frame& frame, std::size_t index, Step& step) {
    for (const Expr& argument : call.children) {
      Argument passed = is_inner_call(argument) ? add_inner_call(argument, frame, index)
                                                : argument_of(evaluate(argument, frame, context_), index);
      if (argument.keyword.empty()) {
        step.arguments.push_back(std::move(passed));
      } else {
        step.keywords.emplace_back(argument.keyword, std::move(passed));
      }
    }
  }

  Argument add_inner_call(const Expr& call, Frame& frame, std::size_t index) {
    Step inner = step_for(call, *bindings_[index]);
    add_arguments(call, frame, index, inner);
    program_.steps.push_back(std::move(inner));
    return {Slot{static_cast<int>(program_.operands.size() + program_.steps.size()) - 1}};
  }

  [[nodiscard]] Slot slot_of(NodeId node, std::size_t step) const {
    if (node.index < input_count_) return {node.index};
    const Value::List& resolved = formula_.arguments[step];
    const auto found = std::find(resolved.begin(), resolved.end(), Value{node});
    if (found == resolved.end() || !steps_[step].arguments[found - resolved.begin()].is<Link>())
      throw SpecError("a binding cannot compute with tensors or floats; pass the op's arguments as they are");
    return ulpfuzz::slot_of(program_, formula_, steps_[step].arguments[found - resolved.begin()].as<Link>());
  }

  [[nodiscard]] Argument argument_of(const Value& value, std::size_t step) const {
    if (value.is<NodeId>()) return {slot_of(value.as<NodeId>(), step)};
    if (!value.is<Value::List>()) return plain_argument(value, context_.dialect);
    std::vector<Argument> items;
    for (const Value& item : value.as<Value::List>()) items.push_back(argument_of(item, step));
    return {std::move(items)};
  }

  const std::vector<Application>& steps_;
  const std::vector<const Binding*>& bindings_;
  const Formula& formula_;
  Context context_;
  int input_count_ = 0;
  Program program_;
};

}  // namespace

Argument plain_argument(const Value& value, const Dialect& dialect) {
  if (value.is<Named>()) {
    const std::string& name = value.as<Named>().path;
    const auto found = dialect.setup.given.find(name);
    if (found == dialect.setup.given.end())
      throw SpecError(fmt::format("the {} dialect's [given] has no '{}'; use one of its names",
                                  dialect.library, one_line(name)));
    return {Named{found->second}};
  }
  if (value.is_none()) return {};
  if (value.is<bool>()) return {value.as<bool>()};
  if (value.is<std::int64_t>()) return {value.integer()};
  if (value.is<double>()) return {value.as<double>()};
  if (value.is<DType>()) return {value.as<DType>()};
  if (value.is<TargetDevice>()) return {TargetDevice{}};
  return {value.as<std::string>()};
}

void apply_layer(Program& program, Step applied, const Dialect& dialect) {
  const auto last = [&] {
    return Argument{Slot{static_cast<int>(program.operands.size() + program.steps.size()) - 1}};
  };
  const auto* first =
      applied.arguments.empty() ? nullptr : std::get_if<Slot>(&applied.arguments.front().value);
  const bool sets_dtype = first != nullptr && is_inexact(program.operands[first->index].tensor->dtype);
  program.steps.push_back(
      {dialect.place_method, true, {last(), sets_dtype ? Argument{*first} : Argument{TargetDevice{}}}});
  applied.callee = kApply;
  applied.is_method = true;
  applied.arguments.insert(applied.arguments.begin(), last());
  program.steps.push_back(std::move(applied));
}

Slot slot_of(const Program& program, const Formula& formula, Link link) {
  return {static_cast<int>(program.operands.size()) + link.step,
          formula.step_outputs[link.step].size() > 1 ? link.output : -1};
}

std::optional<Program> lower(const std::vector<Application>& steps,
                             const std::vector<const Binding*>& bindings, std::span<const Input> inputs,
                             LayoutChoice out_layout, Formula& formula, const Dialect& dialect) {
  return Lowering(steps, bindings, formula, dialect).run(inputs, out_layout);
}

}  // namespace ulpfuzz
