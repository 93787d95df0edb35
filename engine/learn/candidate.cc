#include "engine/learn/candidate.h"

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

std::string form_of(const std::vector<CandidateArgument>& arguments, bool has_ranks) {
  std::string form;
  for (const CandidateArgument& each : arguments) {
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
Tensor values_to_try(const CandidateTensor& sketched, DType dtype, Shape shape) {
  constexpr std::array<Extended, 5> kAwkward = {-3, 0, std::numeric_limits<Extended>::quiet_NaN(), 100, 0.5};
  constexpr std::array<Extended, 7> kSteps = {1, 0, 0.57, 0.29, 0.86, 0.14, 0.43};
  Tensor tensor = filled(dtype, std::move(shape), {});
  const bool is_any = sketched.values == CandidateTensor::Values::kAny;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Extended value = is_any ? kAwkward[i % kAwkward.size()]
                                  : sketched.low + (sketched.high - sketched.low) * kSteps[i % kSteps.size()];
    tensor.set(i, {is_inexact(dtype) ? value : (std::isnan(value) ? 1 : std::round(value))});
  }
  const Shape& made = tensor.shape;
  if (sketched.values == CandidateTensor::Values::kDefinite && made.size() > 1 &&
      made.back() == made[made.size() - 2])
    constrain_together(tensor, {{Constraint::Rule::kHermitian}, {Constraint::Rule::kConditioned}});
  return tensor;
}

class CandidateCall {
 public:
  CandidateCall(const Candidate& candidate, const Setting& setting, const Dialect& dialect)
      : candidate_(candidate), setting_(setting), dialect_(dialect) {}

  std::optional<Program> make() {
    const bool is_method = candidate_.api.starts_with(dialect_.method_prefix);
    Step step = step_of(candidate_.arguments);
    Step applied = step_of(candidate_.applied);
    step.callee = is_method ? candidate_.api.substr(dialect_.method_prefix.size()) : candidate_.api;
    step.is_method = is_method;
    if (!fits_ || (is_method && (step.arguments.empty() || !candidate_.arguments.front().tensor)))
      return std::nullopt;
    if (!candidate_.applied.empty()) program_.state.seeding = {dialect_.seed_function, 0};
    program_.steps.push_back(std::move(step));
    if (!candidate_.applied.empty()) apply_layer(program_, std::move(applied), dialect_);
    program_.results = {static_cast<int>(program_.operands.size() + program_.steps.size()) - 1};
    program_.is_speculative = true;
    return std::move(program_);
  }

 private:
  [[nodiscard]] Value value_of(const Term& term) const {
    if (term.variable < 0) return term.constant;
    const Value& value = setting_.variables[term.variable];
    return candidate_.variables[term.variable].sizes
               ? Value{term.factor * value.integer() + term.constant.integer()}
               : value;
  }

  Step step_of(const std::vector<CandidateArgument>& arguments) {
    Step step;
    for (const CandidateArgument& each : arguments) {
      if (each.keyword.empty()) step.arguments.push_back(argument_of(each));
      if (!each.keyword.empty()) step.keywords.emplace_back(each.keyword, argument_of(each));
    }
    return step;
  }

  Argument argument_of(const CandidateArgument& argument) {
    if (argument.items) return {step_of(*argument.items).arguments};
    if (!argument.tensor)
      return argument.follows_dtype ? Argument{setting_.dtype}
                                    : plain_argument(value_of(argument.term), dialect_);
    const CandidateTensor& tensor = *argument.tensor;
    Shape shape = tensor.has_batch ? setting_.batch : Shape{};
    for (const Term& size : tensor.shape) shape.push_back(value_of(size).integer());
    fits_ = fits_ && std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }) &&
            element_count(shape) <= kMostTried;
    if (!fits_) return {};
    const DType dtype = tensor.follows_dtype ? setting_.dtype : tensor.dtype;
    program_.operands.push_back({fmt::format("x{}", program_.operands.size()),
                                 std::make_shared<const Tensor>(values_to_try(tensor, dtype, shape)),
                                 contiguous_layout(shape)});
    return {Slot{static_cast<int>(program_.operands.size()) - 1}};
  }

  const Candidate& candidate_;
  const Setting& setting_;
  const Dialect& dialect_;
  Program program_;
  bool fits_ = true;
};

}  // namespace

std::vector<CandidateArgument*> Candidate::leaves() {
  std::vector<CandidateArgument*> all;
  for (std::vector<CandidateArgument>* list : {&arguments, &applied})
    each_leaf(*list, [&](CandidateArgument& each) { all.push_back(&each); });
  return all;
}

std::vector<CandidateTensor*> Candidate::tensors() {
  std::vector<CandidateTensor*> all;
  for (CandidateArgument* each : leaves()) {
    if (each->tensor) all.push_back(&*each->tensor);
  }
  return all;
}

Setting Candidate::example() const {
  Setting setting{{}, dtypes.front()};
  for (const Variable& variable : variables) setting.variables.push_back(variable.options.front());
  return setting;
}

std::string form_of(const Candidate& candidate, bool has_ranks) {
  return form_of(candidate.arguments, has_ranks) + "|" + form_of(candidate.applied, has_ranks);
}

std::int64_t elements_of(const Candidate& candidate) {
  std::int64_t elements = 0;
  for (const std::vector<CandidateArgument>* list : {&candidate.arguments, &candidate.applied}) {
    each_leaf(*list, [&](const CandidateArgument& each) {
      if (!each.tensor) return;
      Shape shape;
      for (const Term& size : each.tensor->shape) shape.push_back(size.constant.integer());
      elements += element_count(shape);
    });
  }
  return elements;
}

std::optional<Program> call_of(const Candidate& candidate, const Setting& setting, const Dialect& dialect) {
  return CandidateCall(candidate, setting, dialect).make();
}

}  // namespace ulpfuzz
