// Grows programs on the real PyTorch, and shrinks them against a double of its compiler.
#include <gtest/gtest.h>

#include <cstdlib>

#include "engine/cli/libraries.h"
#include "engine/programs/grower.h"
#include "engine/programs/holes.h"
#include "engine/programs/report.h"
#include "engine/programs/shrink.h"
#include "engine/triage/compiled_finding.h"
#include "tests/spec/expression.h"

namespace ulpfuzz::programs {
namespace {

struct EagerTorch {
  Library library = load_library(
      {parse_target_spec(std::string("torch@") + std::getenv("ULPFUZZ_TEST_PYTHON"))}, "", {}, {});
  TargetPool pool = start_targets(library, {});
  Generator generator{*library.catalog};
  TargetRunner runner{{pool, generator, library_policy()}, 0, 0, {}};
};

EagerTorch& eager_torch() {
  static EagerTorch torch;
  return torch;
}

Rules rules_for(const std::string& library) { return load_rules({.library = library, .modes = {"compile"}}); }

// A double of a compiler, whose planted fault shows from the second stage on. The forms are PyTorch's own.
class PlantedCompiler : public Runner {
 public:
  explicit PlantedCompiler(std::function<bool(const Listing&)> is_wrong) : is_wrong_(std::move(is_wrong)) {}

  [[nodiscard]] const Rules& rules() const override { return rules_; }
  std::optional<Forms> forms_of(const Listing& listing, const Call& call) override {
    return eager_torch().runner.forms_of(listing, call);
  }
  std::map<Variable, Tensor> arguments_of(const Listing& listing, const Call& call) override {
    return eager_torch().runner.arguments_of(listing, call);
  }
  Trial run(const Listing& listing, const Stage& stage) override {
    ++compilations;
    if (&stage == &rules_.stages.front() || !is_wrong_(listing)) return {};
    return {.failing_call = 0, .failure = {.agreement = Agreement::kFails, .site = "planted"}};
  }

  int compilations = 0;

 private:
  Rules rules_ = rules_for("torch");
  std::function<bool(const Listing&)> is_wrong_;
};

// Whether the function writes to a view that it has made.
bool writes_through_view(const Listing& listing) {
  std::set<Variable> views;
  for (const std::size_t i : listing.steps()) {
    const Line& line = listing.lines[i];
    if (line.group == "view") views.insert(*line.sets);
    if (line.group == "write" && views.contains(line.reads().front())) return true;
  }
  return false;
}

TEST(Programs, EveryShippedStepIsValidOnSomeTensor) {
  Runner& runner = eager_torch().runner;
  const std::string prefix = "torch.";
  Random random(1);
  for (const auto& [name, group] : runner.rules().groups) {
    for (const Rule& rule : name == "change" ? std::vector<Rule>{} : group.rules) {
      bool is_valid = false;
      for (int tries = 0; tries < 2000 && !is_valid; ++tries) {
        const Palette palette{
            {random.one_of({DType::kFloat32, DType::kInt64, DType::kBool, DType::kComplex64})}, {4}};
        const Forms forms = {{0, {palette.dtypes.front(), Shape(random.between(1, 4), 4)}}};
        if (!rule.fits(forms.at(0).dtype, forms.at(0).shape)) continue;
        Listing listing;
        Scope scope{listing, forms, runner.rules(), palette, prefix, random};
        listing.lines = fill_rule(rule, scope.add_tensor(forms.at(0).dtype, forms.at(0).shape), scope);
        is_valid = runner.forms_of(listing, {}).has_value();
      }
      EXPECT_TRUE(is_valid) << rule.where.text() << ' ' << rule.name;
    }
  }
}

TEST(Programs, GrownProgramsRunAndCoverAliasesSizesAndGradients) {
  PlantedCompiler runner(writes_through_view);
  const Memory memory;
  Random random(1);
  std::map<std::string, int> counts;
  for (int i = 0; i < 60; ++i) {
    const Listing listing = grow({runner, memory, eager_torch().generator, 30}, random).value();
    for (const Call& call : listing.calls) ASSERT_TRUE(runner.forms_of(listing, call));
    ASSERT_LE(listing.steps().size(), 30U);
    const Forms forms = runner.forms_of(listing, listing.calls.front()).value();
    std::multiset<int> storages;
    for (const Variable each : listing.parameters())
      storages.insert(forms.contains(each) ? forms.at(each).storage : -1 - each);
    counts["shared arguments"] += std::set(storages.begin(), storages.end()).size() < storages.size() ? 1 : 0;
    counts["writes through views"] += writes_through_view(listing) ? 1 : 0;
    counts["other sizes"] += listing.calls.back().sizes.empty() ? 0 : 1;
    counts["gradients"] += listing.takes_gradients ? 1 : 0;
    counts["long"] += listing.steps().size() > 15 ? 1 : 0;
  }
  for (const auto& [kind, count] : counts) EXPECT_GE(count, 3) << kind;
}

TEST(Programs, FaultOfTwoStepsShrinksToThoseAndBlamesItsStage) {
  const Memory memory;
  Random random(2);
  for (int shrunk = 0; shrunk < 5;) {
    PlantedCompiler runner(writes_through_view);
    const Listing listing = grow({runner, memory, eager_torch().generator, 30}, random).value();
    if (listing.steps().size() < 10 || !writes_through_view(listing)) continue;
    const Stage& whole = runner.rules().stages.back();
    const Shrunk result = shrink({listing, &whole, runner.run(listing, whole).failure}, runner);
    EXPECT_EQ(result.smallest.listing.steps().size(), 2U);
    EXPECT_EQ(result.smallest.stage->name, "autograd");
    EXPECT_LE(runner.compilations, 30);
    ++shrunk;
  }
}

TEST(Programs, InstalledCompilerGivesPatternsThatRun) {
  TargetRunner runner({eager_torch().pool, eager_torch().generator, library_policy()}, 0, 0, {});
  runner.learn_patterns();
  const std::vector<Rule>& patterns = runner.rules().groups.at("pattern").rules;
  ASSERT_GE(patterns.size(), 20U);
  Random random(0);
  Listing listing;
  const Forms forms = {{0, {}}};
  const Palette palette{{DType::kFloat32}, {4}};
  const std::string prefix = "torch.";
  Scope scope{listing, forms, runner.rules(), palette, prefix, random};
  listing.lines = fill_rule(patterns.front(), scope.add_tensor(DType::kFloat32, {}), scope);
  EXPECT_EQ(std::ranges::count(listing.step_names(), "softmax"), 1);
  EXPECT_TRUE(runner.forms_of(listing, {}));
}

TEST(Programs, NearMissChangesOneLiteralOrSwapsTwo) {
  Random random(0);
  std::set<std::string> seen;
  for (int i = 0; i < 200; ++i) {
    std::string text = "v10 = v2.permute(0, 2, 1)";
    miss_narrowly(text, random);
    EXPECT_TRUE(text.starts_with("v10 = v2.permute(")) << text;
    seen.insert(text);
  }
  EXPECT_TRUE(seen.contains("v10 = v2.permute(0, 1, 2)") && seen.contains("v10 = v2.permute(1, 2, 1)"));
  EXPECT_FALSE(seen.contains("v10 = v2.permute(0, 2, 1)"));
}

TEST(Programs, FindingThatNeedsAllStepsOfAnEarlierOneIsADuplicate) {
  const auto signature = [](const std::vector<std::string>& steps, const std::string& stage) {
    return compiled_finding({.agreement = Agreement::kFails}, steps, stage).signature;
  };
  Memory memory;
  EXPECT_TRUE(memory.claim(signature({"view", "write"}, "autograd")));
  EXPECT_FALSE(memory.claim(signature({"view", "sum", "write"}, "autograd")));
  EXPECT_TRUE(memory.claim(signature({"view", "write"}, "capture")));
  EXPECT_TRUE(memory.claim(signature({"view", "sum"}, "autograd")));
}

TEST(Programs, FailuresOfOneCauseShareAFingerprint) {
  Runner& runner = eager_torch().runner;
  // The function writes to v0, which holds 2, and v1 is another argument.
  const auto cause_of = [&](const std::string& other, const std::vector<Variable>& results,
                            Extended observed) {
    Tensor two = *vector_of(DType::kFloat64, {2});
    two.shape = {};
    const Listing listing{
        .sources = {{.dtype = two.dtype, .literal = std::make_shared<const Tensor>(two)}},
        .lines = {{.text = "v1 = " + other, .sets = 1, .is_inside = false}, {.text = "v0.add_(v1 * 1)"}},
        .results = results};
    const CompiledVerdict verdict{.element = CompiledElement{.observed = {observed}}};
    return shared_cause_of({listing, &runner.rules().stages.back(), verdict}, runner);
  };
  EXPECT_TRUE(cause_of("v0.view(())", {1}, 3).ends_with("arguments that share memory"));
  EXPECT_EQ(cause_of("v0.view(())", {}, 3), "");
  EXPECT_EQ(cause_of("v0 + 1", {1}, 3), "");
  EXPECT_TRUE(cause_of("v0 + 1", {}, 2).ends_with("float64 is lost"));
}

TEST(Programs, KnownFaultOfOneStepIsAvoidedInItsDtypeUntilItRepeats) {
  const auto program = [](DType dtype) { return Listing{.lines = {{.name = "gcd", .dtype = dtype}}}; };
  Memory memory;
  memory.avoid(program(DType::kInt8), false);
  EXPECT_TRUE(memory.is_known_to_fail(program(DType::kInt8)));
  EXPECT_FALSE(memory.is_known_to_fail(program(DType::kInt64)));
  memory.avoid(program(DType::kInt16), true);
  EXPECT_TRUE(memory.is_known_to_fail(program(DType::kInt64)));
}

TEST(Programs, MistakeInAStepsFileNamesItsLine) {
  for (const char* text : {"[steps a 1]\nno colon", "[steps a 1]\nf (wide): {x}", "[steps a 1]\nf: {x",
                           "\nf: {x}", "\n[steps a 1,5]", "\n[steps a -1]", "[steps a 1]\n(float): {x}"}) {
    try {
      parse_rules(text, "own.steps", {});
      ADD_FAILURE() << text;
    } catch (const UserError& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("own.steps:2: ")) << error.what();
    }
  }
}

TEST(Programs, EveryHoleOfTheOtherLibrariesExists) {
  Random random(0);
  const Forms forms = {{0, {DType::kFloat32, {3, 3}}}};
  const Palette palette{{DType::kFloat32}, {3}};
  const std::string prefix;
  for (const char* library : {"jax", "tensorflow"}) {
    const Rules rules = rules_for(library);
    for (const auto& [name, group] : rules.groups) {
      for (std::size_t i = 0; i < 20 * group.rules.size(); ++i) {
        Listing listing{.next_variable = 1};
        Scope scope{listing, forms, rules, palette, prefix, random};
        for (const Line& line : fill_rule(group.rules[i / 20], 0, scope))
          ASSERT_EQ(line.text.find_first_of("{}"), std::string::npos) << line.text;
      }
    }
  }
}

}  // namespace
}  // namespace ulpfuzz::programs
