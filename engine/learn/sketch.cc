#include "engine/learn/sketch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/generate/constraints.h"
#include "engine/generate/lowering.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kMostTried = 20'000;

template <class Arguments, class Visit>
void each_leaf(Arguments& arguments, const Visit& visit) {
  for (auto& argument : arguments) {
    if (argument.items) each_leaf(*argument.items, visit);
    if (!argument.items) visit(argument);
  }
}

std::string form_of(const std::vector<Argument>& arguments, bool has_ranks) {
  std::string form;
  for (const Argument& each : arguments) {
    form += each.keyword;
    if (each.items) {
      form += "[" + form_of(*each.items, has_ranks) + "],";
    } else {
      form += each.tensor ? fmt::format("tensor{},", has_ranks ? each.tensor->shape.size() : 0)
                          : fmt::format("{},", each.term.constant.held.index());
    }
  }
  return form;
}

// The values that a fill may hold and an API may refuse, or else both ends of the example's and steps
// between.
Tensor trial_values(const SketchTensor& sketched, DType dtype, Shape shape) {
  constexpr std::array<Wide, 5> kAwkward = {-3, 0, std::numeric_limits<Wide>::quiet_NaN(), 100, 0.5};
  constexpr std::array<Wide, 7> kSteps = {1, 0, 0.57, 0.29, 0.86, 0.14, 0.43};
  Tensor tensor = filled(dtype, std::move(shape), {});
  const bool is_any = sketched.values == SketchTensor::Values::kAny;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Wide value = is_any ? kAwkward[i % kAwkward.size()]
                              : sketched.low + (sketched.high - sketched.low) * kSteps[i % kSteps.size()];
    tensor.set(i, {is_inexact(dtype) ? value : (std::isnan(value) ? 1 : std::round(value))});
  }
  const Shape& made = tensor.shape;
  if (sketched.values == SketchTensor::Values::kDefinite && made.size() > 1 &&
      made.back() == made[made.size() - 2])
    constrain_together(tensor, {{Constraint::Rule::kHermitian}, {Constraint::Rule::kConditioned}});
  return tensor;
}

class SketchCall {
 public:
  SketchCall(const Sketch& sketch, const Setting& setting, const Dialect& dialect)
      : sketch_(sketch), setting_(setting), dialect_(dialect) {}

  std::optional<Call> make() {
    const bool is_method = sketch_.api.starts_with(dialect_.method_prefix);
    Step step = step_of(sketch_.arguments);
    Step applied = step_of(sketch_.applied);
    step.callee = is_method ? sketch_.api.substr(dialect_.method_prefix.size()) : sketch_.api;
    step.is_method = is_method;
    if (!fits_ || (is_method && (step.arguments.empty() || !sketch_.arguments.front().tensor)))
      return std::nullopt;
    if (!sketch_.applied.empty()) call_.steps.push_back({dialect_.seed_function, false, {{std::int64_t{0}}}});
    call_.steps.push_back(std::move(step));
    if (!sketch_.applied.empty()) apply_layer(call_, std::move(applied), dialect_);
    call_.results = {static_cast<int>(call_.buffers.size() + call_.steps.size()) - 1};
    call_.is_speculative = true;
    return std::move(call_);
  }

 private:
  [[nodiscard]] Value value_of(const Term& term) const {
    if (term.variable < 0) return term.constant;
    const Value& value = setting_.variables[term.variable];
    return sketch_.variables[term.variable].sizes
               ? Value{term.factor * value.integer() + term.constant.integer()}
               : value;
  }

  Step step_of(const std::vector<Argument>& arguments) {
    Step step;
    for (const Argument& each : arguments) {
      if (each.keyword.empty()) step.arguments.push_back(operand_of(each));
      if (!each.keyword.empty()) step.keywords.emplace_back(each.keyword, operand_of(each));
    }
    return step;
  }

  Operand operand_of(const Argument& argument) {
    if (argument.items) return {step_of(*argument.items).arguments};
    if (!argument.tensor)
      return argument.follows_dtype ? Operand{setting_.dtype}
                                    : plain_operand(value_of(argument.term), dialect_);
    const SketchTensor& tensor = *argument.tensor;
    Shape shape = tensor.has_batch ? setting_.batch : Shape{};
    for (const Term& size : tensor.shape) shape.push_back(value_of(size).integer());
    fits_ = fits_ && std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }) &&
            element_count(shape) <= kMostTried;
    if (!fits_) return {};
    const DType dtype = tensor.follows_dtype ? setting_.dtype : tensor.dtype;
    call_.buffers.push_back({fmt::format("x{}", call_.buffers.size()),
                             std::make_shared<const Tensor>(trial_values(tensor, dtype, shape)),
                             contiguous_layout(shape)});
    return {Slot{static_cast<int>(call_.buffers.size()) - 1}};
  }

  const Sketch& sketch_;
  const Setting& setting_;
  const Dialect& dialect_;
  Call call_;
  bool fits_ = true;
};

}  // namespace

std::vector<Argument*> Sketch::leaves() {
  std::vector<Argument*> all;
  for (std::vector<Argument>* list : {&arguments, &applied})
    each_leaf(*list, [&](Argument& each) { all.push_back(&each); });
  return all;
}

std::vector<SketchTensor*> Sketch::tensors() {
  std::vector<SketchTensor*> all;
  for (Argument* each : leaves()) {
    if (each->tensor) all.push_back(&*each->tensor);
  }
  return all;
}

Setting Sketch::example() const {
  Setting setting{{}, dtypes.front()};
  for (const Variable& variable : variables) setting.variables.push_back(variable.options.front());
  return setting;
}

std::string form_of(const Sketch& sketch, bool has_ranks) {
  return form_of(sketch.arguments, has_ranks) + "|" + form_of(sketch.applied, has_ranks);
}

std::int64_t elements_of(const Sketch& sketch) {
  std::int64_t elements = 0;
  for (const std::vector<Argument>* list : {&sketch.arguments, &sketch.applied}) {
    each_leaf(*list, [&](const Argument& each) {
      if (!each.tensor) return;
      Shape shape;
      for (const Term& size : each.tensor->shape) shape.push_back(size.constant.integer());
      elements += element_count(shape);
    });
  }
  return elements;
}

std::optional<Call> call_of(const Sketch& sketch, const Setting& setting, const Dialect& dialect) {
  return SketchCall(sketch, setting, dialect).make();
}

}  // namespace ulpfuzz
