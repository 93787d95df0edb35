// Properties of the reference and its oracle, over every shipped op.
#include <gtest/gtest.h>

#include <cmath>
#include <iomanip>
#include <map>

#include "tests/generate/shipped_cases.h"
#include "tests/oracles/judgement.h"
#include "tests/oracles/python.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

// The multiprecision reference is slow, so its cases are small.
constexpr std::int64_t kSmall = 64;
constexpr int kCasesEach = 25;
// Hostile values leave many cases undecided, but an op that is mostly undecided tests nothing.
constexpr int kEnough = kCasesEach / 4;

using Elements = std::vector<Bounded<Extended>>;

// For each output, its true values; none for an output with no formula.
std::vector<Elements> true_outputs(const TestCase& test, Precision precision) {
  std::vector<Elements> outputs;
  for (const Output& output : test.formula.outputs) {
    const Expression formula{test.formula.graph, test.drawn.tensors(), output.reference};
    outputs.push_back(output.reference ? formula.elements(precision) : Elements{});
  }
  return outputs;
}

struct Sample {
  TestCase test;
  std::vector<Elements> precise;

  [[nodiscard]] Returned correctly_rounded() const {
    Returned returned;
    for (const Output& output : test.formula.outputs) {
      const Elements& reference = precise[returned.outputs.size()];
      Tensor& tensor = returned.outputs.emplace_back(filled(output.dtype, output.shape, {}));
      for (std::int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, reference.at(i).number());
    }
    return returned;
  }
};

const std::vector<Sample>& samples_of(const Binding& binding) {
  static std::map<const Binding*, std::vector<Sample>> known;
  std::vector<Sample>& samples = known[&binding];
  if (!samples.empty()) return samples;
  for (const TestCase& test : tests_of(binding, kCasesEach, kSmall))
    samples.push_back({test, true_outputs(test, Precision::kMultiprecision)});
  return samples;
}

bool has_only_formulas(const Binding& binding) {
  return std::none_of(binding.op->body.begin(), binding.op->body.end(), [](const Statement& line) {
    return line.form == Statement::Form::kOutShape || line.form == Statement::Form::kCheck;
  });
}

void spoil_last_element(Tensor& output) {
  const std::int64_t last = output.count() - 1;
  output.set(last, {magnitude(output.at(last)) == 0 ? 1 : 0.0L});
}

TEST(ShippedReferences, EveryFormulaEvaluatesToItsDeclaredShape) {
  for (const Binding* binding : first_bindings()) {
    for (const TestCase& test : tests_of(*binding, kCasesEach)) {
      ReferenceValues reference(test, Precision::kExtended);
      const auto expect_shape = [&](NodeId node, const Shape& shape) {
        const Array<Extended>* array = reference.of(node, {});
        ASSERT_NE(array, nullptr) << "a short case is too costly: " << test_text(test);
        EXPECT_EQ(array->shape, shape) << test_text(test);
      };
      std::vector<Tensor> zeros;
      for (const Output& output : test.formula.outputs) {
        zeros.push_back(filled(output.dtype, output.shape, {}));
        if (output.reference) expect_shape(output.reference, output.shape);
        for (const Accepted& accepted : output.accepted) expect_shape(accepted.reference, output.shape);
      }
      for (const Check& check : test.formula.checks) {
        const auto sides = reference.given({check.left, check.right}, zeros, {});
        EXPECT_TRUE(sides && sides->front().shape == sides->back().shape) << test_text(test);
      }
    }
  }
}

// The search has only the fast reference. That must decide what the precise one decides, and use little of
// the bound.
bool agree(const Bounded<Extended>& fast, const Bounded<Extended>& precise, DType dtype) {
  const Format& float64 = format_of(DType::kFloat64);
  // Past every dtype's range, only infinity can be observed.
  const Number value = precise.size() > float64.max ? convert(dtype, precise.number()) : precise.number();
  const ElementOutcome by_fast = judge_element(value, fast, dtype, {});
  // The fast reference may itself overflow on the way to a value that is past its own range.
  if (by_fast.outcome == Outcome::kUndecided)
    return std::isinf(precise.size()) ||
           judge_element(value, precise, dtype, {}).outcome == Outcome::kUndecided;
  return by_fast.outcome == Outcome::kPass && by_fast.error <= by_fast.allowed.tight / 8;
}

void expect_agreement(const TestCase& test, DType dtype, const Elements& fast, const Elements& precise) {
  ASSERT_EQ(fast.size(), precise.size());
  for (std::size_t i = 0; i < fast.size(); ++i) {
    ASSERT_TRUE(agree(fast[i], precise[i], dtype))
        << test_text(test) << std::setprecision(21) << "\nelement " << i << " is (" << fast[i].re << ", "
        << fast[i].im << ") within " << fast[i].error.tight << ", but precisely (" << precise[i].re << ", "
        << precise[i].im << ")";
  }
}

TEST(ShippedReferences, FastAndPreciseAgreeWithinAnEighthOfTheTightBound) {
  for (const Binding* binding : first_bindings()) {
    for (const auto& [test, precise] : samples_of(*binding)) {
      const std::vector<Elements> fast = true_outputs(test, Precision::kExtended);
      for (std::size_t i = 0; i < fast.size(); ++i)
        expect_agreement(test, test.formula.outputs[i].dtype, fast[i], precise[i]);
    }
  }
}

TEST(ShippedReferences, TheCorrectlyRoundedAnswerPasses) {
  for (const Binding* binding : first_bindings()) {
    if (!has_only_formulas(*binding)) continue;
    int decided = 0;
    for (const Sample& sample : samples_of(*binding)) {
      const Judgement judgement = judged(sample.test, sample.correctly_rounded());
      for (const Verdict& verdict : judgement.verdicts) {
        ADD_FAILURE() << test_text(sample.test) << "\n"
                      << name_of(verdict.symptom) << ": " << verdict.observed.re << " for "
                      << verdict.expected.re;
      }
      decided += judgement.is_judged() ? 1 : 0;
    }
    EXPECT_GE(decided, kEnough) << binding->op->name << " is too seldom decided";
  }
}

TEST(ShippedReferences, OneWrongElementFails) {
  for (const Binding* binding : first_bindings()) {
    if (!has_only_formulas(*binding)) continue;
    int caught = 0;
    for (const Sample& sample : samples_of(*binding)) {
      Returned answer = sample.correctly_rounded();
      Tensor& output = answer.outputs.front();
      if (output.count() == 0) continue;
      spoil_last_element(output);
      const Judgement judgement = judged(sample.test, answer);
      if (judgement.fails() &&
          judgement.verdicts.front().index == unflatten(output.count() - 1, output.shape))
        ++caught;
    }
    EXPECT_GE(caught, kEnough) << binding->op->name << " too seldom shows a wrong element";
  }
}

// The reference has no whole answer of its own for an output that has checks, so PyTorch supplies one.
TEST(ShippedReferences, ChecksPassARealAnswerAndFailASpoiledOne) {
  for (const Binding* binding : first_bindings()) {
    // One sample says nothing of a sampler. tests/puzzles has its bugs.
    if (has_only_formulas(*binding) || binding->op->is_random()) continue;
    std::map<std::string, int> caught;
    for (const TestCase& test : tests_of(*binding, kCasesEach, kSmall)) {
      const Observation observation = run_on_torch(test.program);
      const Judgement judgement = judged(test, observation);
      const bool passes = judgement.is_judged() && judgement.verdicts.empty();
      for (std::size_t i = 0; i < test.formula.outputs.size(); ++i) {
        // Some outputs are empty in every case.
        if (element_count(test.formula.outputs[i].shape) == 0) continue;
        int& count = caught[test.formula.outputs[i].name];
        if (!passes) continue;
        Returned spoiled = std::get<Returned>(observation);
        spoil_last_element(spoiled.outputs[i]);
        count += judged(test, spoiled).fails() ? 1 : 0;
      }
    }
    for (const auto& [output, count] : caught)
      EXPECT_GE(count, kEnough) << binding->op->name << "'s " << output;
  }
}

TEST(ShippedReferences, AnAnswerOfTheWrongFormFails) {
  const TestCase test = tests_of(shipped_binding("torch.exp"), 1).front();
  const Output& wanted = test.formula.outputs.front();
  const auto symptom_of = [&](std::vector<Tensor> outputs) {
    return judged(test, Returned{std::move(outputs)}).verdicts.at(0).symptom;
  };
  EXPECT_EQ(symptom_of({}), Symptom::kShape);
  EXPECT_EQ(symptom_of({filled(wanted.dtype, {1001}, {})}), Symptom::kShape);
  EXPECT_EQ(symptom_of({filled(DType::kBool, wanted.shape, {})}), Symptom::kDType);
}

}  // namespace
}  // namespace ulpfuzz
