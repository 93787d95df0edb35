// Turns a drawn case into a test case, by building its formula and its program.
#pragma once

#include <optional>
#include <vector>

#include "core/cases/test_case.h"
#include "engine/generate/generator.h"

namespace ulpfuzz {

// Empty where a binding does not cover its step, or the case's plan does not fit.
std::optional<TestCase> prepare(Case drawn, const Binding& binding, const Catalog& catalog);
// The same with the case's formula given, however costly that is.
std::optional<TestCase> prepare(Case drawn, std::optional<Formula> formula, const Binding& binding,
                                const Catalog& catalog);

// Drops a case whose result would take far longer to judge than its inputs took to make.
std::optional<TestCase> in_proportion(std::optional<TestCase> test);

// Draws until a case fits the limits and the binding. Empty after many tries.
std::optional<TestCase> draw_case(const Generator& generator, const Binding& binding, Length length,
                                  Random& random, Plan plan = Plan::kPlain);

std::optional<TestCase> replay_case(const Generator& generator, const Binding& binding,
                                    const Choices& choices, Random* random = nullptr);

// The same call on tensors that are filled anew.
std::optional<TestCase> with_new_values(const Generator& generator, const TestCase& test, Random& random);
// The same call with each large tensor repeating its first `period` elements, so that a reproducer is short.
// Empty if that changes nothing.
std::optional<TestCase> with_period(const Generator& generator, const TestCase& test, std::int64_t period);
// The test case `form`, with these tensors for its inputs.
TestCase with_inputs(TestCase form, const std::vector<SharedTensor>& tensors);

// The same case in the library of `generator`, by a binding of its op that covers it. Empty where there is
// none, or the case would not have the same tensors there.
std::optional<TestCase> in_other_library(const Generator& generator, const TestCase& test, Random& random);

}  // namespace ulpfuzz
