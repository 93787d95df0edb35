#include "engine/generate/trial.h"

#include <algorithm>

#include "engine/generate/lowering.h"
#include "engine/generate/near_miss.h"
#include "engine/generate/plan.h"
#include "engine/generate/program.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {
namespace {

// Broadcasting and outer products make an output larger than any input.
bool outputs_fit(const Formula& formula) {
  Wide bytes = 0;
  for (const Output& output : formula.outputs)
    bytes += static_cast<Wide>(element_count(output.shape)) * size_of(output.dtype);
  return bytes <= kMostElements * sizeof(float);
}

// Only a twin, a near miss and a tiling look at values, or make tensors of their own from them.
bool is_blind_to_values(const Case& drawn) {
  return !drawn.twin && !drawn.near_miss && !drawn.tiling &&
         std::ranges::all_of(drawn.inputs, [](const Input& each) { return each.request != nullptr; });
}

void replace_input(Trial& trial, Input& input, const SharedTensor& tensor) {
  for (Buffer& buffer : trial.call.buffers) {
    if (buffer.tensor == input.tensor) buffer.tensor = tensor;
  }
  trial.drawn.choices.data[input.name] = input.tensor = tensor;
}

// Keeps the formula and the call, which are most of what a trial costs to make.
Trial refilled(const Generator& generator, Trial trial, Random& random) {
  Case& drawn = trial.drawn;
  const Choices none;
  Chooser chooser(none, &random);
  // The new recipes overwrite the old in place.
  std::swap(chooser.made().values, drawn.choices.values);
  const Mood mood = generator.mood_for(drawn.elements(), !drawn.derivatives.empty(), random);
  for (Input& input : drawn.inputs)
    replace_input(trial, input, std::make_shared<const Tensor>(fill(*input.request, mood, chooser)));
  std::swap(chooser.made().values, drawn.choices.values);
  trial.is_refill = true;
  return trial;
}

}  // namespace

std::optional<Trial> prepare(Case drawn, const Binding& binding, const Catalog& catalog) {
  std::optional<Formula> formula = formula_if_any(drawn, catalog.dialect(), !drawn.derivatives.empty());
  return prepare(std::move(drawn), std::move(formula), binding, catalog);
}

std::optional<Trial> prepare(Case drawn, std::optional<Formula> formula, const Binding& binding,
                             const Catalog& catalog) {
  Trial trial{std::move(drawn), {&binding}};
  const Case& made = trial.drawn;
  trial.bindings.insert(trial.bindings.end(), made.followers.begin(), made.followers.end());
  if (!formula || !outputs_fit(*formula)) return std::nullopt;
  trial.formula = std::move(*formula);
  std::optional<Call> call =
      lower(made.steps, trial.bindings, made.own_inputs(), made.out_layout, trial.formula, catalog.dialect());
  if (!call) return std::nullopt;
  trial.call = std::move(*call);
  try {
    if (made.tiling && !apply_tiling(trial, catalog.dialect())) return std::nullopt;
    if ((made.twin || !made.derivatives.empty()) && !apply_plan(trial, catalog)) return std::nullopt;
  } catch (const TooManySteps&) {
    return skip_case();
  }
  if (made.near_miss && !apply_near_miss(trial)) return std::nullopt;
  return trial;
}

std::optional<Trial> draw_trial(const Generator& generator, const Binding& binding, Length length,
                                Random& random, Plan plan) {
  // Some plans fit no case of an op.
  const int tries = plan == Plan::kPlain ? 40 : 5;
  for (int i = 0; i < tries; ++i) {
    std::optional<Case> drawn = generator.fresh(*binding.op, length, random, plan);
    if (!drawn) continue;
    if (std::optional<Trial> trial = prepare(std::move(*drawn), binding, generator.catalog)) return trial;
  }
  return std::nullopt;
}

std::optional<Trial> replay_trial(const Generator& generator, const Binding& binding, const Choices& choices,
                                  Random* random) {
  std::optional<Case> drawn = generator.replay(*binding.op, choices, random);
  std::optional<Trial> trial = drawn ? prepare(std::move(*drawn), binding, generator.catalog) : std::nullopt;
  return trial && trial->call.made_bytes <= generator.large_bytes ? trial : std::nullopt;
}

std::optional<Trial> with_new_values(const Generator& generator, const Trial& trial, Random& random) {
  if (is_blind_to_values(trial.drawn)) return refilled(generator, trial, random);
  Choices choices = trial.drawn.choices;
  for (const Input& input : trial.drawn.inputs) choices.data.erase(input.name);
  std::erase_if(choices.values, [](const auto& each) { return each.second.role == Choice::Role::kRecipe; });
  return replay_trial(generator, trial.binding(), choices, &random);
}

Trial with_inputs(Trial form, const std::vector<SharedTensor>& tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) replace_input(form, form.drawn.inputs[i], tensors[i]);
  return form;
}

std::optional<Trial> in_other_library(const Generator& generator, const Trial& trial, Random& random) {
  // The choices of a chain and of another form number one library's bindings.
  const Case& drawn = trial.drawn;
  const Op* op = generator.catalog.find_op(trial.op().name);
  if (op == nullptr || !drawn.followers.empty() || drawn.twin.binding != nullptr || drawn.near_miss ||
      drawn.tiling)
    return std::nullopt;
  const std::optional<Case> there = generator.replay(*op, drawn.choices);
  const auto is_same = [](const Input& a, const Input& b) { return *a.tensor == *b.tensor; };
  if (!there || there->steps.front().arguments != drawn.steps.front().arguments ||
      !std::ranges::equal(there->inputs, drawn.inputs, is_same))
    return std::nullopt;
  std::vector<const Binding*> bindings;
  std::ranges::copy_if(generator.bindings, std::back_inserter(bindings),
                       [&](const Binding* each) { return each->op == op; });
  const std::uint64_t first = random.next() >> 1U;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    if (auto made = prepare(*there, *bindings[(first + i) % bindings.size()], generator.catalog)) return made;
  }
  return std::nullopt;
}

}  // namespace ulpfuzz
