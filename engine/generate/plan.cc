#include "engine/generate/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/call/error.h"
#include "engine/generate/constraints.h"
#include "engine/generate/near_miss.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {
namespace {

// A shipped op limits its own sizes. A traced one may have intermediates that grow as a size's square.
constexpr Wide kAffordableWork = 0x1p22L;
constexpr Wide kMostTracedWork = 0x1p26L;

thread_local std::int64_t skipped_cases = 0;

using enum Relation;
using Mode = Derivative::Mode;
using Role = Choice::Role;

// Differences of a gradient take five calls for each element.
constexpr std::int64_t kMostDifferenced = 24;

bool is_hermitian(const FillRequest& request) {
  return std::ranges::count(request.constraints, Constraint::Rule::kHermitian, &Constraint::rule) > 0;
}

// The other bindings of the lines that the campaign's APIs are on.
std::vector<const Binding*> forms_of(const Op& op, const Generator& generator) {
  std::vector<const Binding*> forms;
  for (const Binding& each : generator.catalog.bindings()) {
    if (each.op == &op && each.form != CallForm::kOut &&
        std::ranges::count(generator.bindings, each.spelling, &Binding::spelling) > 0)
      forms.push_back(&each);
  }
  return forms;
}

bool find_rows(Draft& draft) {
  Case& made = draft.made;
  std::vector<std::string> sizes;
  for (const auto& [name, choice] : draft.chooser.made().values) {
    if (choice.role == Role::kSize && choice.value > 1) sizes.push_back(name);
  }
  if (sizes.empty() || !made.steps.front().op->has_reference()) return false;
  const std::string& size = sizes[draft.chooser.choose("@rows", {0, std::ssize(sizes) - 1}, Role::kPlan)];
  const std::optional<Tiling> rows =
      find_tiling(draft.generator, *made.steps.front().op, draft.chooser.made(), size);
  if (!rows) return false;
  Twin& twin = made.twin;
  twin.input_axes = rows->input_axes;
  twin.output_axis = rows->output_axes[rows->main_output];
  for (const Derivative& derivative : made.derivatives) {
    const int input_axis = twin.input_axes[derivative.input];
    const bool is_reverse = derivative.mode == Mode::kReverse;
    twin.input_axes.push_back(is_reverse ? twin.output_axis : input_axis);
    if (is_reverse) twin.output_axis = input_axis;
    // The gradient of what all rows share is their sum.
    if (twin.output_axis < 0) return false;
  }
  if (twin.relation == kSplit || twin.relation == kRotate)
    twin.variant =
        draft.chooser.choose("@at", {1, draft.chooser.made().values.at(size).value - 1}, Role::kPlan);
  return true;
}

bool can_do_without_formula(const Case& made, const std::vector<FillRequest>& requests) {
  if (made.derivatives.size() != 1) return false;
  const Derivative& derivative = made.derivatives.front();
  const Tensor& input = *made.inputs[derivative.input].tensor;
  const bool differences = made.twin.relation == kDifferences;
  if (differences && real_dtype(input.dtype) != DType::kFloat64) return false;
  if (derivative.mode == Mode::kForward) return true;
  // Both ways of checking a gradient move one real element at a time.
  const bool is_real = std::ranges::none_of(
      made.inputs, [](const Input& each) { return kind_of(each.tensor->dtype) == Kind::kComplex; });
  return is_real && !is_hermitian(requests[derivative.input]) && input.count() <= kMostDifferenced;
}

// A library scales it by a complex product, which may change the sign of a zero part.
bool has_complex_negative_zero(const Input& input) {
  const Tensor& tensor = *input.tensor;
  const auto is_negative_zero = [](Wide part) { return part == 0 && std::signbit(part); };
  for (std::int64_t i = 0; kind_of(tensor.dtype) == Kind::kComplex && i < tensor.count(); ++i) {
    if (is_negative_zero(tensor.at(i).re) || is_negative_zero(tensor.at(i).im)) return true;
  }
  return false;
}

}  // namespace

std::string mode_choice(int level) { return fmt::format("@mode{}", level); }
std::string input_choice(int level) { return fmt::format("@input{}", level); }
std::string step_choice(int step) { return fmt::format("@step{}", step); }
std::string step_suffix(int step) { return fmt::format("_step{}", step); }

std::nullopt_t skip_case() {
  ++skipped_cases;
  return std::nullopt;
}

std::int64_t take_skipped_cases() { return std::exchange(skipped_cases, 0); }

std::optional<Formula> formula_if_any(const Case& drawn, const Dialect& dialect, bool for_derivatives) {
  const bool is_partial = drawn.steps.front().op->is_partial;
  try {
    Formula formula = build_formula(drawn.steps, drawn.tensors(), dialect, for_derivatives);
    const Wide in_proportion = static_cast<Wide>(drawn.elements()) * formula.graph.size();
    if (is_partial && formula.graph.work_for(formula.outputs.front().truth) >
                          std::clamp(in_proportion, kAffordableWork, kMostTracedWork))
      return std::nullopt;
    return formula;
  } catch (const TooManySteps&) {
    return skip_case();
  } catch (const UserError&) {
    if (is_partial) return std::nullopt;
    throw;
  }
}

std::size_t main_output(const std::vector<Output>& outputs) {
  const auto found = std::ranges::find_if(outputs, [](const Output& each) { return bool(each.truth); });
  return found == outputs.end() ? 0 : found - outputs.begin();
}

void propose(Plan plan, const Op& op, Length length, const Generator& generator, Choices& choices,
             Random& random) {
  const auto set = [&](const std::string& name, auto value) {
    choices.values[name] = {static_cast<std::int64_t>(value), {}, Role::kPlan};
  };
  const Promise& promise = generator.promise;
  if (promise.model != nullptr) set(kRelationChoice, kModel);
  if (plan == Plan::kDerivative && generator.only_backward) {
    set(kOrderChoice, 1);
    set(mode_choice(1), Mode::kReverse);
  } else if (plan == Plan::kDerivative) {
    // What length brings is sums that overflow or stall, and a first derivative has those.
    set(kOrderChoice, length == Length::kShort && random.chance(0.25) ? 2 : 1);
    if (length == Length::kShort && random.chance(0.35))
      set(kRelationChoice,
          random.one_of({kItems, kItems, kLayout, kLayout, kVmap, kModes, kDifferences, kDifferences}));
  } else if (plan == Plan::kRelation && promise.is_kernels()) {
    set(kRelationChoice, promise.relations[random.next() % promise.relations.size()]);
  } else if (plan == Plan::kRelation) {
    // The others need a formula, or take the same path twice.
    set(kRelationChoice, op.is_opaque() ? random.one_of({kLayout, kWider})
                                        : static_cast<Relation>(random.between(static_cast<int>(kLayout),
                                                                               static_cast<int>(kLaw))));
  } else if (plan == Plan::kNearMiss) {
    set(kMissChoice, 1);
  } else if (plan == Plan::kChain) {
    const std::int64_t steps =
        std::min<std::int64_t>(2 + random.weighted({6, 5, 3, 2, 1, 1, 1}), generator.max_steps);
    for (int step = 2; step <= steps; ++step) set(step_choice(step), kAnyBinding);
  }
}

int Draft::add_input(FillRequest request, bool may_expand) {
  const bool is_huge = element_count(request.shape) > kLargestVaried;
  // No caller decides how a gradient comes back.
  const bool is_seed = chooser.made().values.contains(kOrderChoice);
  // That twin's tensors are contiguous, and the history must be all that differs.
  const bool has_history = static_cast<Relation>(planned(kRelationChoice)) == kAfter;
  const LayoutChoice layout =
      is_huge || has_history || !generator.dialect().has_strides ||
              (generator.promise.is_contiguous && !is_seed)
          ? LayoutChoice{}
          : choose_layout(chooser, request.name, may_expand && !shapes_matrices(request.constraints));
  request.strides = make_layout(request.shape, layout).strides;
  const auto tensor = std::make_shared<const Tensor>(
      located(made.steps.back().op->where, [&] { return fill(request, mood, chooser); }));
  chooser.made().data[request.name] = tensor;
  const auto kept = std::make_shared<const FillRequest>(std::move(request));
  made.inputs.push_back({kept->name, tensor, layout, kept});
  return static_cast<int>(made.inputs.size()) - 1;
}

std::int64_t Draft::planned(const std::string& name) const {
  const auto found = chooser.previous().values.find(name);
  return found == chooser.previous().values.end() ? 0 : found->second.value;
}

bool add_derivatives(Draft& draft, const std::vector<FillRequest>& requests) {
  if (draft.planned(kOrderChoice) == 0) return true;
  Case& made = draft.made;
  std::vector<int> floats;
  for (int i = 0; i < std::ssize(requests); ++i) {
    if (is_inexact(requests[i].dtype)) floats.push_back(i);
  }
  if (floats.empty() || made.steps.front().op->is_random() || made.steps.front().op->is_opaque())
    return false;
  const std::optional<Formula> formula = formula_if_any(made, draft.generator.dialect(), false);
  if (!formula) return false;
  const Output& output = formula->outputs[main_output(formula->outputs)];
  // A mixed call may round its derivative to any of its dtypes.
  const auto is_alike = [&](int i) { return real_dtype(requests[i].dtype) == real_dtype(output.dtype); };
  if (!std::ranges::all_of(floats, is_alike) || element_count(output.shape) > draft.limit) return false;

  FillRequest result{"", output.dtype, output.shape, {}, output.dtype};
  const std::int64_t order = draft.chooser.choose(kOrderChoice, {1, 2}, Role::kPlan);
  for (int level = 1; level <= order; ++level) {
    const auto mode =
        static_cast<Mode>(draft.chooser.flag(mode_choice(level), order == 1 ? 0.25 : 0.5, Role::kPlan));
    const int input =
        floats[draft.chooser.choose(input_choice(level), {0, std::ssize(floats) - 1}, Role::kPlan)];
    // Tangents and second derivatives are long strings of calls, for which float16's range is too narrow.
    if (output.dtype == DType::kFloat16 && (mode == Mode::kForward || order > 1)) return false;
    const Input& wrt = made.inputs[input];
    // A tangent takes its input's layout, and cannot be written to one that overlaps itself.
    if (mode == Mode::kForward && wrt.layout.form == LayoutChoice::Form::kExpanded) return false;
    FillRequest of_input{"", wrt.tensor->dtype, wrt.tensor->shape, {}, wrt.tensor->dtype};
    if (is_hermitian(requests[input])) of_input.constraints.push_back({Constraint::Rule::kHermitian});
    FillRequest seed = mode == Mode::kReverse ? std::exchange(result, of_input) : of_input;
    seed.name = fmt::format("{}{}", mode == Mode::kReverse ? "grad" : "tangent", level == 1 ? "" : "2");
    while (draft.chooser.made().data.contains(seed.name)) seed.name += '_';
    // A derivative is linear in it, so extreme values would show only the order of the factors.
    seed.constraints.push_back({Constraint::Rule::kModerate});
    made.derivatives.push_back({mode, input, draft.add_input(seed, mode == Mode::kReverse)});
  }
  return true;
}

bool add_twin(Draft& draft, const std::vector<FillRequest>& requests) {
  if (draft.planned(kRelationChoice) == 0) return true;
  Twin& twin = draft.made.twin;
  const Op& op = *draft.made.steps.front().op;
  twin.relation = static_cast<Relation>(
      draft.chooser.choose(kRelationChoice, {0, std::ssize(kRelations) - 1}, Role::kPlan));
  const Promise& promise = draft.generator.promise;
  if (promise.is_kernels() && std::ranges::count(promise.relations, twin.relation) == 0) return false;
  if (twin.relation == kModel) twin.binding = promise.model;
  if (op.is_random() && twin.relation != kRepeat && twin.relation != kMeta) return false;
  if (twin.relation == kScale) return std::ranges::none_of(draft.made.inputs, has_complex_negative_zero);
  if (is_by_rows(twin.relation)) return find_rows(draft);
  if (twin.relation >= kModes) return can_do_without_formula(draft.made, requests);
  if (twin.relation == kLaw) {
    const auto count = std::ssize(draft.generator.catalog.laws_of(op));
    if (count == 0) return false;
    twin.variant = draft.chooser.choose("@law", {0, count - 1}, Role::kPlan);
  } else if (twin.relation == kForm) {
    const std::vector<const Binding*> forms = forms_of(op, draft.generator);
    if (forms.empty()) return false;
    twin.binding = forms[draft.chooser.choose("@form", {0, std::ssize(forms) - 1}, Role::kPlan)];
  }
  return true;
}

}  // namespace ulpfuzz
