#include "engine/generate/lowering.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/call/error.h"
#include "engine/spec/interpreter.h"

namespace ulpfuzz {
namespace {

bool is_one_pure_step(const Binding* binding) {
  return !binding->spelling->applied && binding->spelling->written.empty();
}

class Lowering {
 public:
  Lowering(const std::vector<Application>& steps, const std::vector<const Binding*>& bindings,
           Formula& formula, const Dialect& dialect)
      : steps_(steps), bindings_(bindings), formula_(formula), context_{formula.graph, dialect} {}

  std::optional<Call> run(std::span<const Input> inputs, LayoutChoice out_layout) {
    input_count_ = static_cast<int>(inputs.size());
    for (const Input& input : inputs)
      call_.buffers.push_back({input.name, input.tensor, make_layout(input.tensor->shape, input.layout)});
    const CallForm form = bindings_.front()->form;
    // Only a later step may overwrite what a chain goes on to read.
    if (steps_.size() > 1 && form > CallForm::kMethod) return std::nullopt;
    if (form == CallForm::kOut) add_out_buffers(out_layout);
    if (steps_.size() > 1 && !std::ranges::all_of(bindings_, is_one_pure_step)) return std::nullopt;
    const Op& op = *steps_.front().op;
    if (op.is_random() ||
        (op.is_opaque() && std::ranges::count(op.arguments(), "seed", &Statement::name) > 0))
      add_seeding();
    call_.is_speculative = op.is_opaque();
    if (!mark_written()) return std::nullopt;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (!located(bindings_[i]->spelling->where, [&] { return add_step(i); })) return std::nullopt;
    }
    Step& last = call_.steps.back();
    if (form == CallForm::kOut) {
      std::vector<Operand> outs;
      for (const int slot : call_.results) outs.push_back({Slot{slot}});
      last.keywords.emplace_back("out", outs.size() == 1 ? outs.front() : Operand{outs});
    } else if (form != CallForm::kInplace) {
      call_.results = {static_cast<int>(call_.buffers.size() + call_.steps.size()) - 1};
    } else if (!write_in_place(last)) {
      return std::nullopt;
    }
    return std::move(call_);
  }

 private:
  void add_out_buffers(LayoutChoice layout) {
    const std::vector<Output>& outputs = formula_.step_outputs.back();
    for (const Output& output : outputs) {
      call_.results.push_back(static_cast<int>(call_.buffers.size()));
      call_.buffers.push_back({outputs.size() == 1 ? "out" : "out_" + output.name,
                               std::make_shared<const Tensor>(filled(output.dtype, output.shape, kSentinel)),
                               make_layout(output.shape, layout), true});
    }
  }

  void add_seeding() {
    const std::vector<const Statement*> arguments = steps_.front().op->arguments();
    const auto seed = std::ranges::find(arguments, "seed", &Statement::name) - arguments.begin();
    call_.steps.push_back({context_.dialect.seed_function,
                           false,
                           {operand_of(steps_.front().arguments[seed], 0)},
                           {},
                           "generator"});
  }

  // False where a tensor overlaps itself.
  bool mark_written() {
    const std::vector<const Statement*> arguments = steps_.front().op->arguments();
    for (const std::string& name : bindings_.front()->spelling->written) {
      const Value& value =
          steps_.front().arguments[std::ranges::find(arguments, name, &Statement::name) - arguments.begin()];
      for (const Value& each : value.is<Value::List>() ? value.as<Value::List>() : Value::List{value}) {
        if (!each.is<NodeId>()) continue;
        Buffer& buffer = call_.buffers[each.as<NodeId>().index];
        buffer.is_written = true;
        if (is_expanded(buffer.tensor->shape, buffer.layout)) return false;
      }
    }
    return true;
  }

  bool write_in_place(const Step& step) {
    const auto* slot = std::get_if<Slot>(&step.arguments.front().value);
    if (slot == nullptr) return false;
    Buffer& buffer = call_.buffers[slot->index];
    const Output& output = formula_.step_outputs.back().front();
    buffer.is_written = true;
    call_.results = {slot->index};
    const bool fits = output.dtype == buffer.tensor->dtype && output.shape == buffer.tensor->shape;
    return (fits || steps_.front().op->is_opaque()) && !is_expanded(buffer.tensor->shape, buffer.layout);
  }

  bool add_step(std::size_t index) {
    const Binding& binding = *bindings_[index];
    const Spelling& spelling = *binding.spelling;
    Frame frame = formula_.arguments[index];
    frame.resize(static_cast<std::size_t>(spelling.frame_size));
    if (spelling.when && !evaluate(*spelling.when, frame, context_).as<bool>()) return false;
    if (lacks_dtype(spelling, index)) return false;
    Step step{binding.callee, binding.form == CallForm::kMethod || binding.form == CallForm::kInplace};
    add_arguments(spelling.call, frame, index, step);
    const auto* receiver = step.is_method ? std::get_if<Slot>(&step.arguments.front().value) : nullptr;
    const bool overwrites_input = index > 0 && binding.form == CallForm::kInplace && receiver != nullptr &&
                                  receiver->index < input_count_;
    const bool fits = (!step.is_method || receiver != nullptr) && !overwrites_input;
    call_.steps.push_back(std::move(step));
    if (spelling.applied) {
      Step applied;
      add_arguments(*spelling.applied, frame, index, applied);
      apply_layer(call_, std::move(applied), context_.dialect);
    }
    return fits;
  }

  [[nodiscard]] bool lacks_dtype(const Spelling& spelling, std::size_t step) const {
    const Dialect& dialect = context_.dialect;
    const auto is_lacking = [&](const Output& output) {
      return std::ranges::count(dialect.lacks, name_of(output.dtype)) > 0;
    };
    return spelling.library != dialect.library &&
           std::ranges::any_of(formula_.step_outputs[step], is_lacking);
  }

  void add_arguments(const Expr& call, Frame& frame, std::size_t index, Step& step) {
    for (const Expr& argument : call.children) {
      Operand operand = operand_of(evaluate(argument, frame, context_), index);
      if (argument.keyword.empty()) {
        step.arguments.push_back(std::move(operand));
      } else {
        step.keywords.emplace_back(argument.keyword, std::move(operand));
      }
    }
  }

  [[nodiscard]] Slot slot_of(NodeId node, std::size_t step) const {
    if (node.index < input_count_) return {node.index};
    const Value::List& resolved = formula_.arguments[step];
    const auto found = std::find(resolved.begin(), resolved.end(), Value{node});
    if (found == resolved.end() || !steps_[step].arguments[found - resolved.begin()].is<Link>())
      throw Mistake("a binding cannot compute with tensors or floats; pass the op's arguments as they are");
    return ulpfuzz::slot_of(call_, formula_, steps_[step].arguments[found - resolved.begin()].as<Link>());
  }

  [[nodiscard]] Operand operand_of(const Value& value, std::size_t step) const {
    if (value.is<NodeId>()) return {slot_of(value.as<NodeId>(), step)};
    if (!value.is<Value::List>()) return plain_operand(value, context_.dialect);
    std::vector<Operand> items;
    for (const Value& item : value.as<Value::List>()) items.push_back(operand_of(item, step));
    return {std::move(items)};
  }

  const std::vector<Application>& steps_;
  const std::vector<const Binding*>& bindings_;
  const Formula& formula_;
  Context context_;
  int input_count_ = 0;
  Call call_;
};

}  // namespace

Operand plain_operand(const Value& value, const Dialect& dialect) {
  if (value.is<Named>()) {
    const std::string& name = value.as<Named>().path;
    const auto found = dialect.setup.given.find(name);
    if (found == dialect.setup.given.end())
      throw Mistake(fmt::format("the {} dialect's [given] has no '{}'; use one of its names", dialect.library,
                                one_line(name)));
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

void apply_layer(Call& call, Step applied, const Dialect& dialect) {
  const auto last = [&] {
    return Operand{Slot{static_cast<int>(call.buffers.size() + call.steps.size()) - 1}};
  };
  const auto* first =
      applied.arguments.empty() ? nullptr : std::get_if<Slot>(&applied.arguments.front().value);
  const bool sets_dtype = first != nullptr && is_inexact(call.buffers[first->index].tensor->dtype);
  call.steps.push_back(
      {dialect.place_method, true, {last(), sets_dtype ? Operand{*first} : Operand{TargetDevice{}}}});
  applied.callee = kApply;
  applied.is_method = true;
  applied.arguments.insert(applied.arguments.begin(), last());
  call.steps.push_back(std::move(applied));
}

Slot slot_of(const Call& call, const Formula& formula, Link link) {
  return {static_cast<int>(call.buffers.size()) + link.step,
          formula.step_outputs[link.step].size() > 1 ? link.output : -1};
}

std::optional<Call> lower(const std::vector<Application>& steps, const std::vector<const Binding*>& bindings,
                          std::span<const Input> inputs, LayoutChoice out_layout, Formula& formula,
                          const Dialect& dialect) {
  return Lowering(steps, bindings, formula, dialect).run(inputs, out_layout);
}

}  // namespace ulpfuzz
