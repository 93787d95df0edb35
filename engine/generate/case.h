// A case: a small graph of op applications, usually one, with the tensors that it starts from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/generate/choices.h"
#include "engine/generate/fill.h"
#include "engine/generate/layout.h"
#include "engine/generate/relation.h"
#include "engine/spec/derivative.h"

namespace ulpfuzz {

struct Input {
  std::string name;
  SharedTensor tensor;
  LayoutChoice layout;
  // What its values must keep to. Null unless it was drawn.
  std::shared_ptr<const FillRequest> request;
};

// How a case of the large tier is repeated. See tiling.h.
struct Tiling {
  std::int64_t repeats = 1;
  // For each tensor, or -1 where it stays as it is.
  std::vector<int> input_axes;
  std::vector<int> output_axes;
  // Of the largest repeated tensor, once the case is a trial.
  std::int64_t most_elements = 0;
  std::size_t main_output = 0;
};

// See plan.h.
enum class Plan : std::uint8_t { kPlain, kDerivative, kRelation, kChain, kNearMiss };

// Which argument of a valid call is spoiled, and how. See near_miss.h.
struct NearMiss {
  std::int64_t site = 0;
  std::int64_t fault = 0;
};

struct Case {
  std::vector<Application> steps;
  std::vector<Input> inputs;
  // For a call with out=.
  LayoutChoice out_layout;
  // What gives this case when it is drawn again, with every tensor and scalar as a literal.
  Choices choices;
  std::optional<Tiling> tiling;
  // The binding of each step after the first.
  std::vector<const Binding*> followers;
  // From the innermost. Their seeds are the last inputs.
  std::vector<Derivative> derivatives;
  Twin twin;
  std::optional<NearMiss> near_miss;

  [[nodiscard]] Plan plan() const {
    if (near_miss) return Plan::kNearMiss;
    if (!derivatives.empty()) return Plan::kDerivative;
    return twin ? Plan::kRelation : (followers.empty() ? Plan::kPlain : Plan::kChain);
  }

  [[nodiscard]] std::span<const Input> own_inputs() const {
    return std::span(inputs).first(inputs.size() - derivatives.size());
  }

  [[nodiscard]] std::vector<SharedTensor> tensors() const {
    std::vector<SharedTensor> all;
    all.reserve(inputs.size());
    for (const Input& input : inputs) all.push_back(input.tensor);
    return all;
  }

  // Of the largest input.
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t most = 0;
    for (const Input& input : inputs) most = std::max(most, input.tensor->count());
    return most;
  }

  // The dtype that the case goes by: its first input's, or with none the first that it asks for.
  [[nodiscard]] DType dtype() const {
    if (!inputs.empty() || steps.empty())
      return inputs.empty() ? DType::kFloat32 : inputs.front().tensor->dtype;
    const auto asked = std::ranges::find_if(steps.front().arguments, &Value::is<DType>);
    return asked == steps.front().arguments.end() ? DType::kFloat32 : asked->as<DType>();
  }
};

}  // namespace ulpfuzz
