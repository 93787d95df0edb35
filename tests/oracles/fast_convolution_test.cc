// The excuse of a fast convolution, on PyTorch's own results with errors put into them.
#include "oracles/fast_convolution.h"

#include "tests/generate/shipped_cases.h"
#include "tests/oracles/judgement.h"
#include "tests/oracles/python.h"
#include "tolerance/arithmetic.h"

namespace ulpfuzz {
namespace {

using Alteration = std::function<Number(Number element, const Tensor& result)>;

struct Failures {
  int strict = 0;
  int relaxed = 0;
};

Extended largest_of(const Tensor& tensor) {
  Extended largest = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i) largest = std::max(largest, magnitude(tensor.at(i)));
  return largest;
}

bool has_subnormal(const SharedTensor& tensor) {
  for (std::int64_t i = 0; i < tensor->count(); ++i) {
    const Extended size = magnitude(tensor->at(i));
    if (size > 0 && size < format_of(tensor->dtype).min_normal) return true;
  }
  return false;
}

bool has_ordinary_result(const Observation& observation) {
  const auto* returned = std::get_if<Returned>(&observation);
  if (returned == nullptr || !is_inexact(returned->outputs.front().dtype)) return false;
  const Tensor& result = returned->outputs.front();
  for (std::int64_t i = 0; i < result.count(); ++i) {
    if (!is_finite(result.at(i))) return false;
  }
  return largest_of(result) > 1e-3L;
}

// Of drawn calls of the API whose results `change` has altered, how many fail without the excuse and with it.
Failures failures_of(const std::string& api, const Alteration& change) {
  Failures failures;
  for (const TestCase& test : tests_of(shipped_binding(api), 60, 200)) {
    Observation observation = run_on_torch(test.program);
    // Zeros are a sound result of subnormal operands, which a kernel may flush.
    if (!has_ordinary_result(observation) || std::ranges::any_of(test.drawn.tensors(), has_subnormal))
      continue;
    Returned& returned = std::get<Returned>(observation);
    const Tensor result = returned.outputs.front();
    for (std::int64_t i = 0; i < result.count(); ++i)
      returned.outputs.front().set(i, change(result.at(i), result));
    const auto fails_under = [&](const std::vector<std::string>& words) {
      return judged(test, returned, Precision::kExtended, profile_with(words)).fails() ? 1 : 0;
    };
    failures.strict += fails_under({});
    failures.relaxed += fails_under({"fast-convolutions"});
  }
  return failures;
}

const std::vector<std::string> kConvolutionApis = {"torch.conv2d", "torch.nn.functional.conv3d",
                                                   "torch.conv_transpose1d", "torch.nn.grad.conv2d_input",
                                                   "torch.nn.grad.conv2d_weight"};

Number with_noise(Number element, const Tensor& result) {
  const DType accumulator = Profile{}.accumulator_of(result.dtype);
  return {element.re + 200 * format_of(accumulator).unit_roundoff * largest_of(result), element.im};
}

TEST(FastConvolution, NoiseOfTheResultsSizeIsExcusedOnlyInConvolutions) {
  for (const std::string& api : kConvolutionApis) {
    const Failures failures = failures_of(api, with_noise);
    EXPECT_GT(failures.strict, 5) << api;
    EXPECT_EQ(failures.relaxed, 0) << api;
  }
  const Failures of_products = failures_of("torch.matmul", with_noise);
  EXPECT_GT(of_products.strict, 5);
  EXPECT_EQ(of_products.relaxed, of_products.strict);
}

TEST(FastConvolution, GrossErrorsAreNeverExcused) {
  const std::map<std::string, Alteration> changes = {
      {"zeros", [](Number, const Tensor&) { return Number{}; }},
      {"ones", [](Number, const Tensor&) { return Number{1}; }},
      {"its first element", [](Number, const Tensor& result) { return result.at(0); }},
      {"negated", [](Number element, const Tensor&) {
         return Number{-element.re, -element.im};
       }}};
  for (const std::string& api : kConvolutionApis) {
    for (const auto& [name, change] : changes) {
      const Failures failures = failures_of(api, change);
      EXPECT_GT(failures.strict, 5) << api << ", " << name;
      EXPECT_EQ(failures.relaxed, failures.strict) << api << ", " << name;
    }
  }
}

}  // namespace
}  // namespace ulpfuzz
