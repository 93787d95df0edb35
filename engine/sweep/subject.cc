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

std::optional<TestCase> on_vectors(const Binding& binding, DType dtype, const Catalog& catalog) {
  const Generator generator{catalog, kMostElements, {dtype}};
  std::optional<TestCase> test;
  Choices choices;
  // Raising a rank adds size choices, which the next round sets.
  for (int round = 0; round < 3; ++round) {
    const std::optional<Case> drawn = generator.replay(*binding.op, choices);
    if (!drawn) return std::nullopt;
    test = prepare(*drawn, binding, catalog);
    choices = drawn->choices;
    for (auto& [name, choice] : choices.values) {
      if (choice.role == Choice::Role::kRank) choice.value = 1;
      if (choice.role == Choice::Role::kSize) choice.value = kModelLength;
    }
  }
  return test && is_elementwise(*test, dtype) ? test : std::nullopt;
}

TestCase model_of(const std::vector<const Binding*>& bindings, DType dtype, const Catalog& catalog) {
  for (const Binding* binding : bindings) {
    if (binding->form > CallVariant::kMethod) continue;
    if (std::optional<TestCase> test = on_vectors(*binding, dtype, catalog)) return std::move(*test);
  }
  throw UserError(
      fmt::format("{} is not described as an elementwise function of one or two {} tensors; use 'ulpfuzz "
                  "fuzz --api' on it",
                  bindings.front()->api, name_of(dtype)));
}

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }

}  // namespace

Subject::Subject(const std::vector<const Binding*>& bindings, DType dtype, const Catalog& catalog)
    : dtype_(dtype), catalog_(catalog), model_(model_of(bindings, dtype, catalog)) {}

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
  return (bits & sign_bit(dtype)) != 0 ? last_place(dtype) - bits : bits | sign_bit(dtype);
}

Extended value_at_place(DType dtype, std::uint64_t place) {
  const std::uint64_t bits =
      (place & sign_bit(dtype)) != 0 ? place ^ sign_bit(dtype) : last_place(dtype) - place;
  return load(dtype, reinterpret_cast<const std::byte*>(&bits)).re;
}

}  // namespace ulpfuzz
