#include "engine/generate/mutate.h"

#include <set>

#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

const Generator& short_generator() {
  static const Generator generator{shipped_catalog(), kLongestShort};
  return generator;
}

TEST(Mutate, EveryMutatorChangesCasesAndTheLibraryAcceptsThem) {
  Random random(1);
  for (std::size_t mutator = 0; mutator < kMutatorNames.size(); ++mutator) {
    int changed = 0;
    int refused = 0;
    for (const Binding* binding : first_bindings()) {
      const std::vector<TestCase> tests = tests_of(*binding, 2, 64);
      std::optional<Case> mutant =
          mutate(short_generator(), *binding->op, static_cast<Mutator>(mutator),
                 parent_of(tests[0].drawn, {}), parent_of(tests[1].drawn, {}), random);
      const auto test = mutant ? prepare(std::move(*mutant), *binding, shipped_catalog()) : std::nullopt;
      if (!test || is_same_call(*test, tests[0])) continue;
      ++changed;
      refused += std::holds_alternative<Raised>(run_on_torch(test->program)) ? 1 : 0;
    }
    EXPECT_GT(changed, 30) << kMutatorNames[mutator];
    EXPECT_LE(20 * refused, changed) << kMutatorNames[mutator];
  }
}

TEST(Mutate, NeighboursTryEveryOtherValueOfAChoice) {
  Random random(1);
  const Binding& binding = shipped_binding("torch.exp");
  const Parent parent = parent_of(tests_of(binding, 1, 8).front().drawn, {});
  std::set<std::int64_t> ranks = {parent.choices.values.at("s.rank").value};
  for (std::int64_t i = 0; i < neighbour_count(parent); ++i) {
    const auto near = neighbour({shipped_catalog()}, *binding.op, parent, i, random);
    if (near) ranks.insert(std::ssize(near->inputs.front().tensor->shape));
  }
  EXPECT_EQ(ranks, (std::set<std::int64_t>{0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(Mutate, ALongParentHoldsNoLongTensorAndStillDrawsItsOwnCase) {
  const Binding& binding = shipped_binding("torch.exp");
  const Generator generator{shipped_catalog()};
  for (const TestCase& test : tests_of(binding, 20, 5000, Length::kLong)) {
    const Parent parent = parent_of(test.drawn, {});
    for (const auto& [name, literal] : parent.choices.data) EXPECT_LE(literal->count(), kLongestShort);
    EXPECT_TRUE(is_same_call(replay_case(generator, binding, parent.choices).value(), test));
  }
}

}  // namespace
}  // namespace ulpfuzz
