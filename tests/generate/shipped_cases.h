// Seeded test cases of the descriptions that ship in configs/.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/spec/catalog.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

const Catalog& shipped_catalog();

// The first binding of the API in this form. Throws where there is none.
const Binding& shipped_binding(const std::string& api, CallVariant form = CallVariant::kFunction);
// Whether the op's smallest case fills a short one, as a tile of block scales does. The two functions below
// leave such ops to tests/cli/test_quantized.py.
bool is_bulky(const Op& op);
// The first binding of each op.
std::vector<const Binding*> first_bindings();

// The stream depends on the binding's names, not on its place, so a new description changes no other's
// test cases. Throws where most draws give no test case.
std::vector<TestCase> tests_of(const Binding& binding, int count, std::int64_t max_elements = kMostElements,
                               Length length = Length::kShort);

// softmax(mul(x, scale), -1) in two steps, for a matrix and a row.
TestCase softmax_of_product(const SharedTensor& x, const SharedTensor& scale);

std::string test_text(const TestCase& test);

// Whether the steps, bytes and layouts are equal.
testing::AssertionResult is_same_call(const TestCase& a, const TestCase& b);

}  // namespace ulpfuzz
