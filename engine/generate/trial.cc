#include "engine/generate/trial.h"

#include "engine/generate/lowering.h"
#include "engine/generate/near_miss.h"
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

}  // namespace

std::optional<Trial> prepare(Case drawn, const Binding& binding, const Catalog& catalog) {
  Trial trial{std::move(drawn), {&binding}};
  const Case& made = trial.drawn;
  trial.bindings.insert(trial.bindings.end(), made.followers.begin(), made.followers.end());
  trial.formula = build_formula(made.steps, made.tensors(), catalog.dialect(), !made.derivatives.empty());
  if (!outputs_fit(trial.formula)) return std::nullopt;
  std::optional<Call> call =
      lower(made.steps, trial.bindings, made.own_inputs(), made.out_layout, trial.formula, catalog.dialect());
  if (!call) return std::nullopt;
  trial.call = std::move(*call);
  if (made.tiling && !apply_tiling(trial, catalog.dialect())) return std::nullopt;
  if ((made.twin || !made.derivatives.empty()) && !apply_plan(trial, catalog)) return std::nullopt;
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

}  // namespace ulpfuzz
