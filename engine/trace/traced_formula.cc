#include "engine/trace/traced_formula.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpfuzz {
namespace {

bool has_double_input(const RecordedCall& call) {
  return std::ranges::any_of(
      call.tensors, [](const RecordedTensor& each) { return real_dtype(each.dtype) == DType::kFloat64; });
}

bool is_wider_float(DType dtype) { return kind_of(dtype) == Kind::kReal && !is_quantized(dtype); }

// A step of one trace, as an op.
struct StepAsOp {
  const Op* op = nullptr;
  // A tensor is a NodeId that indexes `slots`.
  Value::List arguments;
  std::vector<Slot> slots;
  // The step only moves or widens elements, so it adds no error.
  bool is_exact = false;
};

class FormulaWriter {
 public:
  FormulaWriter(std::span<const RecordedCall> calls, std::span<const Sizes> sizes,
                const std::vector<std::string>& variables, Recogniser& recogniser, const Dialect& dialect)
      : calls_(calls), sizes_(sizes), variables_(variables), recogniser_(recogniser), dialect_(dialect) {}

  TracedFormula run() {
    for (const RecordedCall& call : calls_) {
      if (!call.caveat.empty()) throw Untraceable(call.caveat);
      if (!std::ranges::equal(call.steps, first().steps, {}, &RecordedStep::api, &RecordedStep::api))
        throw Untraceable("takes other steps at other sizes");
    }
    std::vector<std::string> results;
    for (std::size_t i = 0; i < first().results.size(); ++i) {
      if (!first().results[i]) throw Untraceable("returns a tensor that its arguments do not give");
      results.push_back(term_of(*first().results[i]).result);
      made_.dtypes.push_back(dtype_to_return(first().outputs[i].dtype, first()));
    }
    made_.body += fmt::format("  return [{}]\n", fmt::join(results, ", "));
    return std::move(made_);
  }

 private:
  // A tensor's expression as its step computes it, and as a later step reads it from storage.
  struct Term {
    std::string result;
    std::string stored;
  };

  [[nodiscard]] const RecordedCall& first() const { return calls_.front(); }
  [[nodiscard]] int step_of(Slot slot) const { return slot.index - static_cast<int>(first().tensors.size()); }

  [[nodiscard]] const RecordedTensor& form_of(const RecordedCall& call, Slot slot) const {
    return step_of(slot) < 0 ? call.tensors[slot.index]
                             : call.steps[step_of(slot)].results.at(std::max(slot.item, 0));
  }

  [[nodiscard]] DType capped(DType dtype) const {
    if (real_dtype(dtype) != DType::kFloat64 || has_double_input(first())) return dtype;
    return dtype == DType::kFloat64 ? DType::kFloat32 : DType::kComplex64;
  }

  static bool is_exact(const Formula& formula, const Output& output,
                       const std::vector<RecordedTensor>& forms) {
    const std::vector<bool> needed = formula.graph.needed_by({output.reference});
    for (int i = 0; i < formula.graph.size(); ++i) {
      const Primitive primitive = formula.graph[{i}].primitive;
      if (needed[i] && primitive != Primitive::kInput && primitive != Primitive::kCast &&
          primitive_signature(primitive).group != Group::kMovement)
        return false;
    }
    return std::ranges::all_of(forms, [&](const RecordedTensor& each) {
      return each.dtype == output.dtype ||
             (is_inexact(each.dtype) && size_of(each.dtype) < size_of(output.dtype));
    });
  }

  // Matches the step to the op `wanted`, or to any op if `wanted` is null.
  std::optional<StepAsOp> as_op(const RecordedCall& call, Slot result, const Op* wanted) {
    const RecordedStep& step = call.steps[step_of(result)];
    StepAsOp made;
    std::vector<RecordedTensor> forms;
    const auto node_of = [&](Slot slot) {
      made.slots.push_back(slot);
      forms.push_back(form_of(call, slot));
      return NodeId{static_cast<int>(forms.size()) - 1};
    };
    for (const Match& match : recogniser_.matches_of(step, forms, node_of)) {
      const Op* op = match.binding->op;
      if ((wanted != nullptr && op != wanted) || op->is_random()) continue;
      Case shapes{{{op, match.arguments}}};
      for (const RecordedTensor& each : forms)
        shapes.inputs.push_back({"", std::make_shared<const Tensor>(Tensor{each.dtype, each.shape})});
      const std::optional<Formula> formula = formula_of(shapes, dialect_);
      if (!formula || !has_forms(*formula, step.results)) continue;
      const Output& output = formula->outputs[std::max(result.item, 0)];
      if (!output.reference) continue;
      made.op = op;
      made.arguments = match.arguments;
      made.is_exact = is_exact(*formula, output, forms);
      return made;
    }
    return std::nullopt;
  }

  // `values` holds the argument's value in each trace.
  std::optional<std::string> argument_text(const Value::List& values, const StepAsOp& step) {
    const Value& value = values.front();
    if (value.is<NodeId>()) return term_of(step.slots[value.as<NodeId>().index]).stored;
    if (value.is<DType>()) return std::string(name_of(capped(value.as<DType>())));
    if (!value.is<Value::List>() || std::ranges::none_of(value.as<Value::List>(), &Value::is<NodeId>))
      return fitted_text(values, sizes_);
    std::vector<std::string> tensors;
    for (const Value& each : value.as<Value::List>())
      tensors.push_back(argument_text({each}, step).value_or("none"));
    return fmt::format("[{}]", fmt::join(tensors, ", "));
  }

  // Returns nothing if the step matches no op, and puts the reason in `obstacle`.
  std::optional<Term> whole_term(Slot slot, std::string& obstacle) {
    const std::string& api = first().steps[step_of(slot)].api;
    obstacle = fmt::format("calls {}, which has no formula for these arguments", api);
    std::vector<StepAsOp> steps;
    for (const RecordedCall& call : calls_) {
      std::optional<StepAsOp> step = as_op(call, slot, steps.empty() ? nullptr : steps.front().op);
      if (!step) return std::nullopt;
      steps.push_back(std::move(*step));
    }
    obstacle = fmt::format("gives {} a number that follows the sizes by no simple rule", api);
    std::vector<std::string> arguments;
    for (std::size_t i = 0; i < steps.front().arguments.size(); ++i) {
      Value::List values;
      for (const StepAsOp& each : steps) values.push_back(each.arguments[i]);
      const std::optional<std::string> text = argument_text(values, steps.front());
      if (!text) return std::nullopt;
      // A kernel may quantize a true tie either way.
      const bool may_tie =
          values.front().is<NodeId>() && is_quantized(form_of(first(), slot).dtype) &&
          is_wider_float(form_of(first(), steps.front().slots[values.front().as<NodeId>().index]).dtype);
      arguments.push_back(may_tie ? fmt::format("beside_ties({})", *text) : *text);
    }
    const StepAsOp& step = steps.front();
    if (!step.is_exact && std::ranges::count(made_.ops, step.op->name) == 0)
      made_.ops.push_back(step.op->name);
    const int item = std::max(slot.item, 0);
    const Term term{fmt::format("r{}_{}_", slot.index, item), fmt::format("s{}_{}_", slot.index, item)};
    made_.body += fmt::format("  let {} = formula_of(\"{}\", [{}], {}, is_loose_)\n  let {} = {}({}, {})\n",
                              term.result, step.op->name, fmt::join(arguments, ", "), item, term.stored,
                              step.is_exact ? "cast" : "handed_on", term.result,
                              name_of(capped(form_of(first(), slot).dtype)));
    return term;
  }

  Term term_of(Slot slot) {
    if (step_of(slot) < 0) return {variables_[slot.index], variables_[slot.index]};
    const std::pair key(slot.index, std::max(slot.item, 0));
    if (const auto known = terms_.find(key); known != terms_.end()) return known->second;
    std::string obstacle;
    if (std::optional<Term> whole = whole_term(slot, obstacle)) return terms_[key] = *whole;
    const std::vector<std::optional<Slot>>& parts = first().steps[step_of(slot)].made_by;
    const std::optional<Slot> part = key.second < std::ssize(parts) ? parts[key.second] : std::nullopt;
    if (!part) throw Untraceable(obstacle);
    return terms_[key] = term_of(*part);
  }

  std::span<const RecordedCall> calls_;
  std::span<const Sizes> sizes_;
  const std::vector<std::string>& variables_;
  Recogniser& recogniser_;
  const Dialect& dialect_;
  std::map<std::pair<int, int>, Term> terms_;
  TracedFormula made_;
};

}  // namespace

DType dtype_to_return(DType returned, const RecordedCall& call) {
  if (returned != DType::kFloat64 || has_double_input(call)) return returned;
  const auto input = std::ranges::find_if(
      call.tensors, [](const RecordedTensor& each) { return kind_of(each.dtype) == Kind::kReal; });
  return input == call.tensors.end() ? returned : input->dtype;
}

TracedFormula traced_formula(std::span<const RecordedCall> calls, std::span<const Sizes> sizes,
                             const std::vector<std::string>& variables, Recogniser& recogniser,
                             const Dialect& dialect) {
  return FormulaWriter(calls, sizes, variables, recogniser, dialect).run();
}

}  // namespace ulpfuzz
