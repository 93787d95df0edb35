#include "engine/trace/nearby.h"

#include "core/base/error.h"
#include "engine/generate/plan.h"

namespace ulpfuzz {
namespace {

void set_layout(Choices& choices, const std::string& name, LayoutChoice layout) {
  choices.values[name + ".layout"].value = static_cast<std::int64_t>(layout.form);
  choices.values[name + ".layout_variant"].value = layout.variant;
}

void set_input(Choices& choices, const std::string& name, const Input& input) {
  choices.data[name] = input.tensor;
  set_layout(choices, name, input.layout);
}

void set_derivative(Choices& choices, const Case& drawn, const Match& match) {
  const int input = drawn.derivatives.front().input;
  // The generator numbers the float tensors in the order of the op's arguments.
  std::int64_t earlier = 0;
  for (const NodeId each : tensors_within({match.arguments})) {
    if (each.index == input) break;
    earlier += is_inexact(drawn.inputs[each.index].tensor->dtype) ? 1 : 0;
  }
  choices.values[kOrderChoice].value = 1;
  choices.values[mode_choice(1)].value = 0;
  choices.values[input_choice(1)].value = earlier;
  set_input(choices, "grad", drawn.inputs.back());
}

// Returns false if every size is already at its minimum.
bool halve_largest_size(Choices& choices) {
  Choice* largest = nullptr;
  for (auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kSize && choice.value > choice.simplest() &&
        (largest == nullptr || choice.value > largest->value))
      largest = &choice;
  }
  if (largest != nullptr) largest->value = std::max(largest->value / 2, largest->simplest());
  return largest != nullptr;
}

}  // namespace

std::optional<TestCase> nearest_case(const AsMade& made, const Generator& generator,
                                     std::int64_t most_elements) {
  if (made.matches.size() != 1) return std::nullopt;
  const Match& match = made.matches.front();
  const Case& drawn = made.test.drawn;
  Choices choices = match.choices;
  for (const auto& [index, request] : match.requests) set_input(choices, request.name, drawn.inputs[index]);
  set_layout(choices, "out", drawn.out_layout);
  if (!drawn.derivatives.empty()) set_derivative(choices, drawn, match);
  Generator limited = generator;
  limited.max_elements = std::min(generator.max_elements, most_elements);
  do {
    if (std::optional<TestCase> test = replay_case(limited, *match.binding, choices)) return test;
  } while (halve_largest_size(choices));
  return std::nullopt;
}

std::optional<TestCase> respelled(const AsMade& made, const Catalog& catalog) {
  Case drawn = made.test.drawn;
  std::size_t bytes = 0;
  for (const Input& input : drawn.inputs) bytes += input.tensor->bytes.size();
  if (made.matches.empty() || bytes > kLongestLong * sizeof(float)) return std::nullopt;
  try {
    return prepare(std::move(drawn), made.test.binding(), catalog);
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace ulpfuzz
