#include "engine/sweep/subject.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kModelLength = 64;

bool is_elementwise(const TestCase& test, DType dtype) {
  const std::vector<Input>& inputs = test.drawn.inputs;
  const Output& output = test.formula.outputs.front();
  const auto is_vector = [&](const Input& each) {
    return each.tensor->dtype == dtype && each.tensor->shape == Shape{kModelLength};
  };
  if (inputs.empty() || inputs.size() > 2 || !std::ranges::all_of(inputs, is_vector) ||
      test.formula.outputs.size() != 1 || !output.reference || !is_inexact(output.dtype) ||
      output.shape != Shape{kModelLength})
    return false;
  const std::vector<bool> needed = test.formula.graph.needed_by({output.reference});
  for (int i = 0; i < test.formula.graph.size(); ++i) {
    const Primitive primitive = test.formula.graph[{i}].primitive;
    if (needed[i] &&
        (primitive_signature(primitive).group > Group::kElementwise || primitive == Primitive::kIota))
      return false;
  }
  return true;
}

std::optional<TestCase> on_vectors(const Binding& binding, const Generator& generator, Choices choices) {
  std::optional<TestCase> test;
  // Raising a rank adds size choices, which the next round sets.
  for (int round = 0; round < 3; ++round) {
    const std::optional<Case> drawn = generator.replay(*binding.op, choices);
    if (!drawn) return std::nullopt;
    test = prepare(*drawn, binding, generator.catalog);
    choices = drawn->choices;
    for (auto& [name, choice] : choices.values) {
      if (choice.role == Choice::Role::kRank) choice.value = 1;
      if (choice.role == Choice::Role::kSize) choice.value = kModelLength;
    }
  }
  return test;
}

// Gives the op's draws of a dtype each mix of `dtype` and `result`, until the call turns one into the other.
std::optional<TestCase> with_dtypes(const Binding& binding, DType dtype, std::optional<DType> result,
                                    const Catalog& catalog) {
  const Generator generator{catalog, kMostElements, {dtype, result.value_or(dtype)}};
  const std::optional<Case> simplest = generator.replay(*binding.op, {});
  if (!simplest) return std::nullopt;
  for (unsigned mix = 0; mix < (result ? 4 : 1); ++mix) {
    Choices choices = simplest->choices;
    unsigned left = mix;
    for (auto& [name, choice] : choices.values) {
      if (choice.role != Choice::Role::kDType || !result) continue;
      choice.value = static_cast<std::int64_t>(left % 2 == 0 ? dtype : *result);
      left /= 2;
    }
    std::optional<TestCase> test = on_vectors(binding, generator, std::move(choices));
    if (test && is_elementwise(*test, dtype) && (!result || test->formula.outputs.front().dtype == *result))
      return test;
  }
  return std::nullopt;
}

TestCase model_of(const std::vector<const Binding*>& bindings, DType dtype, const Catalog& catalog,
                  std::optional<DType> result) {
  for (const Binding* binding : bindings) {
    if (binding->form > CallVariant::kMethod) continue;
    if (std::optional<TestCase> test = with_dtypes(*binding, dtype, result, catalog)) return std::move(*test);
  }
  if (result) {
    throw UserError(fmt::format(
        "--to: {} is not described as turning {} into {}; name a cast and a float dtype that its library has",
        bindings.front()->api, name_of(dtype), name_of(*result)));
  }
  throw UserError(
      fmt::format("{} is not described as an elementwise function of one or two {} tensors; use 'ulpfuzz "
                  "fuzz --api' on it",
                  bindings.front()->api, name_of(dtype)));
}

// FP4's code lies in the low half of its byte.
std::uint64_t sign_bit(DType dtype) {
  return std::uint64_t{1} << (dtype == DType::kFloat4E2M1Fn ? 3 : 8 * size_of(dtype) - 1);
}

bool has_sign(DType dtype) { return format_of(dtype).signs != Signs::kPositive; }

}  // namespace

Subject::Subject(const std::vector<const Binding*>& bindings, DType dtype, const Catalog& catalog,
                 std::optional<DType> result)
    : dtype_(dtype), catalog_(catalog), model_(model_of(bindings, dtype, catalog, result)) {}

bool Subject::is_cast() const {
  const Graph& graph = model_.formula.graph;
  const Output& output = model_.formula.outputs.front();
  const Node* node = &graph[output.reference];
  while (node->primitive == Primitive::kCast && node->dtype == output.dtype)
    node = &graph[node->operands.front()];
  return arity() == 1 && node->primitive == Primitive::kInput && output.dtype != dtype_;
}

TestCase Subject::on(const std::vector<SharedTensor>& inputs) const {
  Case drawn = model_.drawn;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    drawn.choices.data[drawn.inputs[i].name] = drawn.inputs[i].tensor = inputs[i];
  for (auto& [name, choice] : drawn.choices.values) {
    if (choice.role == Choice::Role::kSize) choice.value = inputs.front()->count();
  }
  return prepare(std::move(drawn), model_.binding(), catalog_).value();
}

TestCase Subject::at(std::span<const Point> points) const {
  std::vector<SharedTensor> inputs;
  for (std::size_t argument = 0; argument < arity(); ++argument) {
    Tensor values = filled(dtype_, {std::ssize(points)}, {});
    for (std::int64_t i = 0; i < values.count(); ++i) values.set(i, points[i][argument]);
    inputs.push_back(std::make_shared<const Tensor>(std::move(values)));
  }
  return on(inputs);
}

std::uint64_t last_place(DType dtype) { return sign_bit(dtype) - 1 + sign_bit(dtype); }

std::uint64_t place_of(DType dtype, Extended value) {
  std::uint64_t bits = 0;
  store(dtype, {value}, reinterpret_cast<std::byte*>(&bits));
  if (!has_sign(dtype)) return value <= 0 ? 0 : bits;
  return (bits & sign_bit(dtype)) != 0 ? last_place(dtype) - bits : bits | sign_bit(dtype);
}

Extended value_at_place(DType dtype, std::uint64_t place) {
  std::uint64_t bits = place;
  if (has_sign(dtype))
    bits = (place & sign_bit(dtype)) != 0 ? place ^ sign_bit(dtype) : last_place(dtype) - place;
  return load(dtype, reinterpret_cast<const std::byte*>(&bits)).re;
}

}  // namespace ulpfuzz
