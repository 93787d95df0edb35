#include "engine/generate/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "engine/generate/constraints.h"
#include "engine/generate/near_miss.h"
#include "engine/generate/relations.h"

namespace ulpfuzz {
namespace {

// A shipped op limits its own sizes. A traced one may have intermediates that grow as a size's square.
// It may take this much work, or as much for each input element as attention over a real sequence does.
constexpr Extended kAffordableWork = 0x1p22L;
constexpr Extended kWorkOfElement = 1024;
constexpr Extended kMostTracedWork = 0x1p34L;

thread_local std::int64_t skipped_cases = 0;

using enum Relation;
using Mode = Derivative::Mode;
using Role = Choice::Role;

}  // namespace

bool is_hermitian(const FillRequest& request) {
  return std::ranges::count(request.constraints, Constraint::Rule::kHermitian, &Constraint::rule) > 0;
}

std::string mode_choice(int level) { return fmt::format("@mode{}", level); }
std::string input_choice(int level) { return fmt::format("@input{}", level); }
std::string step_choice(int step) { return "@step" + std::to_string(step); }
std::string step_suffix(int step) { return "_step" + std::to_string(step); }

std::nullopt_t skip_case() {
  ++skipped_cases;
  return std::nullopt;
}

std::int64_t take_skipped_cases() { return std::exchange(skipped_cases, 0); }

std::optional<Formula> formula_if_any(const Case& drawn, const Dialect& dialect, bool for_derivatives) {
  const bool is_partial = drawn.steps.front().op->is_partial;
  try {
    Formula formula = build_formula(drawn.steps, drawn.tensors(), dialect, for_derivatives);
    if (is_partial && formula.graph.work_for(formula.outputs.front().reference, kWorkOfTiledTerm) >
                          std::clamp(static_cast<Extended>(drawn.elements()) * kWorkOfElement,
                                     kAffordableWork, kMostTracedWork))
      return std::nullopt;
    return formula;
  } catch (const TooManySteps&) {
    return skip_case();
  } catch (const UserError&) {
    if (is_partial) return std::nullopt;
    throw;
  }
}

void propose(Plan plan, const Op& op, Length length, const Generator& generator, Choices& choices,
             Random& random) {
  const auto set = [&](const std::string& name, auto value) {
    choices.values[name] = {static_cast<std::int64_t>(value), {}, Role::kPlan};
  };
  const Preconditions& preconditions = generator.preconditions;
  if (preconditions.model != nullptr) set(kRelationChoice, kModel);
  if (plan == Plan::kDerivative && generator.only_backward) {
    set(kOrderChoice, 1);
    set(mode_choice(1), Mode::kReverse);
  } else if (plan == Plan::kDerivative) {
    // Long tensors test sums that overflow or stall, and a first derivative already has such sums.
    set(kOrderChoice, length == Length::kShort && random.chance(0.25) ? 2 : 1);
    if (length == Length::kShort && random.chance(0.35))
      set(kRelationChoice,
          random.one_of({kItems, kItems, kLayout, kLayout, kVmap, kModes, kDifferences, kDifferences}));
  } else if (plan == Plan::kRelation) {
    set(kRelationChoice, draw_relation(op, preconditions, random));
  } else if (plan == Plan::kNearMiss) {
    set(kMissChoice, 1);
  } else if (plan == Plan::kChain) {
    const std::int64_t steps =
        std::min<std::int64_t>(2 + random.weighted({6, 5, 3, 2, 1, 1, 1}), generator.max_steps);
    for (int step = 2; step <= steps; ++step) set(step_choice(step), kAnyBinding);
  }
}

int Draft::add_input(FillRequest request, bool may_expand) {
  // A kernel cannot require a contiguous seed, because autograd chooses that layout.
  const bool is_seed = chooser.made().values.contains(kOrderChoice);
  // The `after` relation uses contiguous inputs, so that only the earlier calls differ between the two runs.
  const bool has_history = planned_relation().has(RelationKind::kTestsHistory);
  LayoutChoice layout =
      has_history || !generator.dialect().has_strides || (generator.preconditions.is_contiguous && !is_seed)
          ? LayoutChoice{}
          : choose_layout(chooser, request.name, may_expand && !shapes_matrices(request.constraints));
  if (element_count(request.shape) > kLargestUnrepeated &&
      storage_count(request.shape, make_layout(request.shape, layout)) *
              static_cast<std::int64_t>(size_of(request.stored)) >
          kMostCaseBytes)
    layout = {};
  request.strides = make_layout(request.shape, layout).strides;
  const auto tensor = std::make_shared<const Tensor>(
      located(made.steps.back().op->where, [&] { return fill(request, swarm, chooser); }));
  chooser.made().data[request.name] = tensor;
  const auto shared = std::make_shared<const FillRequest>(std::move(request));
  made.inputs.push_back({shared->name, tensor, layout, shared});
  return static_cast<int>(made.inputs.size()) - 1;
}

std::int64_t Draft::planned(const std::string& name) const {
  const auto found = chooser.previous().values.find(name);
  return found == chooser.previous().values.end() ? 0 : found->second.value;
}

const RelationKind& Draft::planned_relation() const {
  return kRelations[std::clamp<std::int64_t>(planned(kRelationChoice), 0, std::ssize(kRelations) - 1)];
}

bool add_derivatives(Draft& draft, const std::vector<FillRequest>& requests) {
  if (draft.planned(kOrderChoice) == 0) return true;
  Case& made = draft.made;
  std::vector<int> floats;
  for (int i = 0; i < std::ssize(requests); ++i) {
    if (is_inexact(requests[i].dtype)) floats.push_back(i);
  }
  if (floats.empty() || made.steps.front().op->is_random()) return false;
  const std::optional<Formula> formula = formula_if_any(made, draft.generator.dialect(), false);
  if (!formula) return false;
  const Output& output = formula->outputs[main_output(formula->outputs)];
  // A mixed call may round its derivative to any of its dtypes.
  const auto is_alike = [&](int i) { return real_dtype(requests[i].dtype) == real_dtype(output.dtype); };
  if (output.is_unknown || !std::ranges::all_of(floats, is_alike) ||
      element_count(output.shape) > draft.limit)
    return false;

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

}  // namespace ulpfuzz
