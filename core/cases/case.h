// A case: a small graph of op applications, usually one, with the tensors that it starts from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/cases/choices.h"
#include "core/cases/layout.h"
#include "core/cases/relation.h"
#include "core/spec/derivative.h"

namespace ulpfuzz {

// A drawn case's inputs take at most this much together, and so do its outputs.
inline constexpr std::int64_t kMostCaseBytes = std::int64_t{256} << 20U;
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 26;
// A distribution is judged on at least this many samples. With fewer, a quarter of them could be anywhere.
inline constexpr std::int64_t kFewestSamples = 256;

struct FillRequest;

struct Input {
  std::string name;
  SharedTensor tensor;
  LayoutChoice layout;
  // The constraints on the values. Null unless the tensor was drawn.
  std::shared_ptr<const FillRequest> request;
};

// How a case of the large tier is repeated. See tiling.h.
struct Tiling {
  std::int64_t repeats = 1;
  // The axis along which each tensor is repeated, or -1 if the tensor is not.
  std::vector<int> input_axes;
  std::vector<int> output_axes;
  // The size of the largest repeated tensor. It is set when the program is made.
  std::int64_t most_elements = 0;
  std::size_t main_output = 0;
};

// See plan.h.
enum class Plan : std::uint8_t { kPlain, kDerivative, kRelation, kChain, kNearMiss };

// Which argument of a valid call is spoiled, and how. See near_miss.h.
struct NearMiss {
  std::int64_t site = 0;
  std::int64_t change = 0;
};

struct Case {
  std::vector<Application> steps;
  std::vector<Input> inputs;
  // The layout of the tensors that a call with out= writes to.
  LayoutChoice out_layout;
  // Replaying these choices gives this case again. They hold every tensor and scalar as a literal.
  Choices choices;
  std::optional<Tiling> tiling;
  // The binding of each step after the first.
  std::vector<const Binding*> followers;
  // The innermost derivative comes first. Their seeds are the last inputs.
  std::vector<Derivative> derivatives;
  Twin twin;
  std::optional<NearMiss> near_miss;

  [[nodiscard]] Plan plan() const {
    if (near_miss) return Plan::kNearMiss;
    if (!derivatives.empty()) return Plan::kDerivative;
    return twin ? Plan::kRelation : (followers.empty() ? Plan::kPlain : Plan::kChain);
  }

  // Whether the program is changed after lowering, so that it no longer makes the call that `steps` describe.
  [[nodiscard]] bool is_varied() const { return tiling || near_miss; }

  [[nodiscard]] std::span<const Input> own_inputs() const {
    return std::span(inputs).first(inputs.size() - derivatives.size());
  }

  [[nodiscard]] std::vector<SharedTensor> tensors() const {
    std::vector<SharedTensor> all;
    all.reserve(inputs.size());
    for (const Input& input : inputs) all.push_back(input.tensor);
    return all;
  }

  // The size of the largest input.
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t most = 0;
    for (const Input& input : inputs) most = std::max(most, input.tensor->count());
    return most;
  }

  // The dtype of the first input, or with no input the first dtype among the arguments.
  [[nodiscard]] DType dtype() const {
    if (!inputs.empty() || steps.empty())
      return inputs.empty() ? DType::kFloat32 : inputs.front().tensor->dtype;
    const auto asked = std::ranges::find_if(steps.front().arguments, &Value::is<DType>);
    return asked == steps.front().arguments.end() ? DType::kFloat32 : asked->as<DType>();
  }
};

}  // namespace ulpfuzz
