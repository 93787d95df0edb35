#include "engine/learn/guesses.h"

#include <algorithm>

namespace ulpfuzz {
namespace {

// With every size equal, most equalities hold. The learner then finds which are needed.
constexpr std::int64_t kGuessedSize = 2;
constexpr std::size_t kMostSignatures = 4;

bool is_named_like(const Parameter& parameter, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return parameter.name.find(word) != std::string::npos; });
}

Argument guessed_tensor(const Parameter& parameter, std::int64_t rank) {
  SketchTensor tensor{DType::kFloat32, std::vector(rank, Term{{kGuessedSize}}), 0.25, 0.75};
  if (is_named_like(parameter, {"index", "indices", "offset"})) tensor = {DType::kInt64, tensor.shape, 0, 1};
  if (is_named_like(parameter, {"mask", "condition"})) tensor = {DType::kBool, tensor.shape, 0, 1};
  return {.tensor = tensor};
}

Argument guessed_integer(const Parameter& parameter) {
  if (is_named_like(parameter, {"stride", "dilation", "kernel", "group", "step", "factor"}))
    return {.term = {{std::int64_t{1}}}};
  const bool is_size =
      is_named_like(parameter, {"size", "shape", "features", "channels", "length", "num", "_dim"});
  return {.term = {{is_size ? kGuessedSize : std::int64_t{0}}}};
}

std::optional<Argument> guessed(const Parameter& parameter, std::int64_t rank) {
  const auto repeated = [&](const Argument& item, std::int64_t count) {
    return Argument{.items = std::vector(parameter.length > 0 ? parameter.length : count, item)};
  };
  const std::string& kind = parameter.kind;
  if (kind == "tensor") return guessed_tensor(parameter, rank);
  if (kind == "tensors") return repeated(guessed_tensor(parameter, rank), 2);
  if (kind == "integer") return guessed_integer(parameter);
  if (kind == "integers") {
    const bool is_whole =
        is_named_like(parameter, {"size", "shape"}) && !is_named_like(parameter, {"kernel"});
    return repeated(guessed_integer(parameter), is_whole ? rank : std::max<std::int64_t>(rank - 2, 1));
  }
  if (kind == "flags") return repeated({.term = {{true}}}, 2);
  if (kind == "flag") return Argument{.term = {{false}}};
  if (kind == "number") return Argument{.term = {{0.5}}};
  if (kind == "dtype") return Argument{.term = {{DType::kFloat32}}};
  if (kind == "device") return Argument{.term = {{TargetDevice{}}}};
  return std::nullopt;
}

std::vector<Argument> guessed_arguments(const std::vector<Parameter>& parameters, std::int64_t rank) {
  std::vector<Argument> arguments;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_optional) continue;
    // None is the one value that a parameter of any other kind may take.
    arguments.push_back(guessed(parameter, rank).value_or(Argument{}));
    if (parameter.is_named) arguments.back().keyword = parameter.name;
  }
  return arguments;
}

}  // namespace

std::vector<Sketch> guesses_of(const Surveyed& api) {
  std::vector<Sketch> guesses;
  for (const std::int64_t rank : {2, 4, 3, 1, 5}) {
    for (std::size_t i = 0; i < std::min(api.signatures.size(), kMostSignatures); ++i)
      guesses.push_back(
          {api.api, guessed_arguments(api.signatures[i], rank), guessed_arguments(api.applied, rank)});
    for (std::size_t count = 1; api.signatures.empty() && count <= 2; ++count)
      guesses.push_back({api.api, std::vector(count, guessed_tensor({}, rank))});
  }
  return guesses;
}

std::optional<Argument> guessed_keyword(const Parameter& parameter) {
  std::optional<Argument> argument = guessed(parameter, 1);
  if (argument) argument->keyword = parameter.name;
  return argument;
}

}  // namespace ulpfuzz
