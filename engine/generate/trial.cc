#include "engine/generate/trial.h"

#include <fmt/format.h>

#include "engine/generate/tiling.h"
#include "engine/spec/interpreter.h"

namespace ulpfuzz {
namespace {

class Lowering {
 public:
  Lowering(Trial& trial, const Dialect& dialect)
      : trial_(trial), call_(trial.call), context_{trial.formula.graph, dialect} {}

  bool run() {
    for (const Input& input : trial_.drawn.inputs) {
      call_.buffers.push_back({input.name, input.tensor, make_layout(input.tensor->shape, input.layout)});
    }
    if (trial_.binding().form == CallForm::kOut) add_out_buffers();
    for (std::size_t i = 0; i < trial_.bindings.size(); ++i) {
      if (!located(trial_.bindings[i]->spelling->where, [&] { return add_step(i); })) return false;
    }
    Step& last = call_.steps.back();
    if (trial_.binding().form == CallForm::kInplace) return write_in_place(last);
    if (trial_.binding().form == CallForm::kOut) {
      std::vector<Operand> outs;
      for (const int slot : call_.results) outs.push_back({Slot{slot}});
      last.keywords.emplace_back("out", outs.size() == 1 ? outs.front() : Operand{outs});
    } else {
      call_.results = {static_cast<int>(call_.buffers.size() + call_.steps.size()) - 1};
    }
    return true;
  }

 private:
  void add_out_buffers() {
    const std::vector<Output>& outputs = trial_.formula.outputs;
    for (const Output& output : outputs) {
      call_.results.push_back(static_cast<int>(call_.buffers.size()));
      call_.buffers.push_back({outputs.size() == 1 ? "out" : "out_" + output.name,
                               std::make_shared<const Tensor>(filled(output.dtype, output.shape, kSentinel)),
                               make_layout(output.shape, trial_.drawn.out_layout), true});
    }
  }

  bool write_in_place(const Step& step) {
    const auto* slot = std::get_if<Slot>(&step.arguments.front().value);
    if (slot == nullptr || slot->index >= static_cast<int>(call_.buffers.size())) return false;
    Buffer& buffer = call_.buffers[slot->index];
    const Output& output = trial_.formula.outputs.front();
    buffer.is_written = true;
    call_.results = {slot->index};
    return output.dtype == buffer.tensor->dtype && output.shape == buffer.tensor->shape &&
           !is_expanded(output.shape, buffer.layout);
  }

  bool add_step(std::size_t index) {
    const Binding& binding = *trial_.bindings[index];
    const Spelling& spelling = *binding.spelling;
    Frame frame = trial_.formula.arguments[index];
    frame.resize(static_cast<std::size_t>(spelling.frame_size));
    if (spelling.when && !evaluate(*spelling.when, frame, context_).as<bool>()) return false;
    Step step{binding.callee, binding.form == CallForm::kMethod || binding.form == CallForm::kInplace};
    for (const Expr& argument : spelling.call.children) {
      Operand operand = operand_of(evaluate(argument, frame, context_), index);
      if (argument.keyword.empty()) {
        step.arguments.push_back(std::move(operand));
      } else {
        step.keywords.emplace_back(argument.keyword, std::move(operand));
      }
    }
    const bool has_receiver = !step.is_method || std::holds_alternative<Slot>(step.arguments.front().value);
    call_.steps.push_back(std::move(step));
    return has_receiver;
  }

  [[nodiscard]] Slot slot_of(NodeId node, std::size_t step) const {
    if (node.index < static_cast<int>(trial_.drawn.inputs.size())) return {node.index};
    const Value::List& resolved = trial_.formula.arguments[step];
    const auto found = std::find(resolved.begin(), resolved.end(), Value{node});
    if (found == resolved.end())
      throw Mistake("a binding cannot compute with tensors or floats; pass the op's arguments as they are");
    const Link link = trial_.drawn.steps[step].arguments[found - resolved.begin()].as<Link>();
    return {static_cast<int>(call_.buffers.size()) + link.step,
            trial_.formula.output_counts[link.step] > 1 ? link.output : -1};
  }

  [[nodiscard]] Operand operand_of(const Value& value, std::size_t step) const {
    if (value.is_none()) return {};
    if (value.is<bool>()) return {value.as<bool>()};
    if (value.is<std::int64_t>()) return {value.integer()};
    if (value.is<double>()) return {value.as<double>()};
    if (value.is<std::string>()) return {value.as<std::string>()};
    if (value.is<DType>()) return {value.as<DType>()};
    if (value.is<NodeId>()) return {slot_of(value.as<NodeId>(), step)};
    std::vector<Operand> items;
    for (const Value& item : value.as<Value::List>()) items.push_back(operand_of(item, step));
    return {std::move(items)};
  }

  Trial& trial_;
  Call& call_;
  Context context_;
};

// Broadcasting and outer products make an output larger than any input.
bool outputs_fit(const Formula& formula) {
  Wide bytes = 0;
  for (const Output& output : formula.outputs)
    bytes += static_cast<Wide>(element_count(output.shape)) * size_of(output.dtype);
  return bytes <= kMostElements * sizeof(float);
}

}  // namespace

std::optional<Trial> prepare(Case drawn, std::vector<const Binding*> bindings, const Dialect& dialect) {
  Trial trial{std::move(drawn), std::move(bindings)};
  trial.formula = build_formula(trial.drawn.steps, trial.drawn.tensors(), dialect);
  if (!outputs_fit(trial.formula) || !Lowering(trial, dialect).run()) return std::nullopt;
  if (trial.drawn.tiling && !apply_tiling(trial, dialect)) return std::nullopt;
  return trial;
}

std::optional<Trial> draw_trial(const Generator& generator, const Binding& binding, Length length,
                                Random& random) {
  constexpr int kTries = 40;
  for (int i = 0; i < kTries; ++i) {
    std::optional<Case> drawn = generator.fresh(*binding.op, length, random);
    if (!drawn) continue;
    if (std::optional<Trial> trial = prepare(std::move(*drawn), {&binding}, generator.dialect)) return trial;
  }
  return std::nullopt;
}

std::optional<Trial> replay_trial(const Generator& generator, const Binding& binding,
                                  const Choices& choices) {
  std::optional<Case> drawn = generator.replay(*binding.op, choices);
  std::optional<Trial> trial =
      drawn ? prepare(std::move(*drawn), {&binding}, generator.dialect) : std::nullopt;
  return trial && trial->call.made_bytes <= generator.large_bytes ? trial : std::nullopt;
}

}  // namespace ulpfuzz
