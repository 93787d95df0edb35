// The sound side of relations and derivatives: real PyTorch on ordinary values must be judged, and pass.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backends/worker_target.h"
#include "engine/generate/plan.h"
#include "engine/run/executor.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

Executor executor_with(const std::vector<OracleName>& oracles) {
  std::vector<std::unique_ptr<Target>> targets;
  targets.push_back(std::make_unique<WorkerTarget>(torch_server(), std::chrono::seconds(60)));
  return {std::move(targets), library_policy(oracles)};
}

Generator generator_of(const std::vector<DType>& dtypes) {
  Generator generator{shipped_catalog(), kLongestShort, dtypes};
  for (const Binding& binding : shipped_catalog().bindings()) generator.bindings.push_back(&binding);
  return generator;
}

// The same case, with a normal sample for each element of its float tensors.
std::optional<TestCase> on_randn(const Generator& generator, const TestCase& test, Random& random,
                                 bool keeps_layouts = false) {
  Choices choices = test.drawn.choices;
  for (const Input& input : test.drawn.inputs) {
    Tensor values = *input.tensor;
    for (std::int64_t i = 0; i < values.count() && is_inexact(values.dtype); ++i)
      values.set(
          i, {std::sqrt(-2 * std::log(1 - random.unit())) * std::cos(2 * std::numbers::pi * random.unit())});
    // As randn gives it.
    choices.values[input.name + ".layout"].value *= keeps_layouts ? 1 : 0;
    choices.data[input.name] = std::make_shared<const Tensor>(std::move(values));
  }
  return replay_case(generator, test.binding(), choices);
}

// Calls `judged` for each test case that was.
template <class Judged>
void expect_passes(Executor& executor, const Generator& generator, const Binding& binding, Plan plan,
                   int draws, Random& random, Judged judged) {
  for (int i = 0; i < draws; ++i) {
    std::optional<TestCase> test = draw_case(generator, binding, Length::kShort, random, plan);
    if (test) test = on_randn(generator, *test, random, plan == Plan::kRelation);
    if (!test) continue;
    const Evaluation evaluation = executor.execute_one(*test);
    EXPECT_FALSE(evaluation.fails()) << test_text(*test);
    if (evaluation.judgements.front().is_judged()) judged(*test);
  }
}

TEST(Relations, EachJudgesAndPassesASoundKernel) {
  Executor executor = executor_with({OracleName::kMetamorphic, OracleName::kGradient});
  const Generator generator = generator_of({DType::kFloat32, DType::kFloat64});
  Random random(1);
  std::map<Relation, int> judged;
  const auto count = [&](const TestCase& test) { ++judged[test.drawn.twin.relation]; };
  for (const char* api : {"torch.mul", "torch.sub", "torch.sum", "torch.matmul", "torch.softmax"})
    expect_passes(executor, generator, shipped_binding(api), Plan::kRelation, 250, random, count);
  expect_passes(executor, generator, shipped_binding("torch.linalg.solve"), Plan::kDerivative, 200, random,
                count);
  for (std::size_t i = 1; i < kRelations.size(); ++i) {
    const auto relation = static_cast<Relation>(i);
    // tests/check has those of a user's kernel.
    if (relation == Relation::kAfter || relation == Relation::kModel) continue;
    EXPECT_GE(judged[relation], 3) << kRelations[i].name;
  }
}

TEST(Relations, AComplexNegativeZeroIsNotScaled) {
  const Generator generator = generator_of({DType::kComplex64});
  const Binding& binding = shipped_binding("torch.neg");
  Random random(1);
  std::optional<TestCase> plain;
  while (!plain || plain->drawn.inputs.front().tensor->count() == 0)
    plain = draw_case(generator, binding, Length::kShort, random);
  const auto is_scaled = [&](Extended imaginary) {
    const Input& input = plain->drawn.inputs.front();
    Tensor values = *input.tensor;
    for (std::int64_t i = 0; i < values.count(); ++i) values.set(i, {-1, imaginary});
    Choices choices = plain->drawn.choices;
    choices.data[input.name] = std::make_shared<const Tensor>(std::move(values));
    choices.values[kRelationChoice].value = static_cast<std::int64_t>(Relation::kScale);
    return replay_case(generator, binding, choices).has_value();
  };
  EXPECT_TRUE(is_scaled(0.0L));
  EXPECT_FALSE(is_scaled(-0.0L));
}

TEST(Relations, ADefaultThatDependsOnTheDTypeIsNotHeldToAWiderCall) {
  Executor executor = executor_with({OracleName::kMetamorphic});
  const Generator generator = generator_of({DType::kFloat32});
  const auto judged_on_small_values = [&](const std::string& op) {
    const auto& all = shipped_catalog().bindings();
    const Binding& binding = *std::ranges::find(all, op, [](const Binding& each) { return each.op->name; });
    Random random(1);
    std::optional<TestCase> test;
    while (!test || test->drawn.inputs.front().tensor->count() == 0)
      test = on_randn(generator, draw_case(generator, binding, Length::kShort, random).value(), random);
    Choices choices = test->drawn.choices;
    const Input& x = test->drawn.inputs.front();
    choices.data[x.name] = std::make_shared<const Tensor>(filled(DType::kFloat32, x.tensor->shape, {0.002L}));
    choices.values[kRelationChoice].value = static_cast<std::int64_t>(Relation::kWider);
    return executor.execute_one(replay_case(generator, binding, choices).value()).judgements.front();
  };
  EXPECT_FALSE(judged_on_small_values("rms_norm_by_epsilon").fails());
  const Judgement with_given_epsilon = judged_on_small_values("rms_norm");
  EXPECT_TRUE(with_given_epsilon.is_judged() && !with_given_epsilon.fails());
}

TEST(Relations, EveryShippedLawAppliesAndHolds) {
  Executor executor = executor_with({OracleName::kMetamorphic});
  const Generator generator = generator_of({DType::kFloat32, DType::kComplex64});
  Random random(2);
  for (const Binding* binding : first_bindings()) {
    if (shipped_catalog().laws_of(*binding->op).empty()) continue;
    std::int64_t decided = 0;
    for (int i = 0; i < 20; ++i) {
      const std::optional<TestCase> plain = draw_case(generator, *binding, Length::kShort, random);
      Choices choices = on_randn(generator, plain.value(), random).value().drawn.choices;
      choices.values[kRelationChoice].value = static_cast<std::int64_t>(Relation::kLaw);
      const std::optional<TestCase> test = replay_case(generator, *binding, choices);
      if (!test) continue;
      const Evaluation evaluation = executor.execute_one(*test);
      EXPECT_FALSE(evaluation.fails()) << test_text(*test);
      decided += evaluation.judgements.front().decided;
    }
    EXPECT_GT(decided, 0) << "the law of " << binding->op->name << " never applied";
  }
}

TEST(Gradients, CommonLayersPassOnRandn) {
  Executor executor = executor_with({});
  Random random(3);
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    const Generator generator = generator_of({dtype});
    for (const char* layer : {"linear", "conv1d", "conv2d", "layer_norm", "rms_norm", "group_norm",
                              "batch_norm", "relu", "gelu", "silu", "softmax", "log_softmax", "max_pool2d",
                              "avg_pool2d", "mse_loss", "scaled_dot_product_attention"}) {
      const Binding& binding = shipped_binding(std::string("torch.nn.functional.") + layer);
      int backward = 0;
      expect_passes(executor, generator, binding, Plan::kPlain, 10, random, [](const TestCase&) {});
      for (int i = 0; i < 30; ++i) {
        const std::optional<TestCase> plain = draw_case(generator, binding, Length::kShort, random);
        if (!plain) continue;
        Choices choices = plain->drawn.choices;
        choices.values[kOrderChoice].value = 1;
        choices.values["@mode1"].value = 0;
        // A real bug: a dilated window can miss the input, and max_pool2d's gradient then writes out of
        // bounds.
        choices.values["dilation"].value = choices.values["dilation#1"].value = 0;
        std::optional<TestCase> test = replay_case(generator, binding, choices, &random);
        if (test) test = on_randn(generator, *test, random);
        if (!test) continue;
        const Evaluation evaluation = executor.execute_one(*test);
        EXPECT_FALSE(evaluation.fails()) << test_text(*test);
        backward += evaluation.judgements.front().is_judged() ? 1 : 0;
      }
      EXPECT_GE(backward, 5) << layer << " in " << name_of(dtype);
    }
  }
}

TEST(Chains, AreValidAndPassOnRandn) {
  Executor executor = executor_with({});
  Generator generator = generator_of({DType::kFloat32, DType::kBFloat16});
  const std::set<std::string> sound = {"add", "mul",       "relu",      "tanh",    "softmax",
                                       "sum", "transpose", "narrow_to", "convert", "where"};
  std::erase_if(generator.bindings, [&](const Binding* each) { return !sound.contains(each->op->name); });
  Random random(4);
  std::set<std::size_t> lengths;
  int in_place = 0;
  int shared = 0;
  for (const char* api :
       {"torch.matmul", "torch.add", "torch.transpose", "torch.real", "torch.Tensor.sum_to_size"}) {
    expect_passes(
        executor, generator, shipped_binding(api), Plan::kChain, 200, random, [&](const TestCase& test) {
          lengths.insert(test.drawn.steps.size());
          in_place += std::ranges::count(test.bindings, CallVariant::kInplace, &Binding::form) > 0 ? 1 : 0;
          shared += std::ranges::count_if(test.drawn.steps.back().arguments, &Value::is<Link>) > 1 ? 1 : 0;
        });
  }
  EXPECT_EQ(lengths, (std::set<std::size_t>{2, 3, 4, 5, 6, 7, 8}));
  EXPECT_GT(in_place, 10);
  EXPECT_GT(shared, 10);
}

}  // namespace
}  // namespace ulpfuzz
