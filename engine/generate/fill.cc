#include "engine/generate/fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/program/elements.h"
#include "engine/generate/constraints.h"
#include "engine/generate/recipe.h"

namespace ulpfuzz {
namespace {

constexpr Choice::Role kRecipe = Choice::Role::kRecipe;
// The share of a hostile case's tensors that ignore their preferences. Most cases of an op with three tensors
// then keep them all.
constexpr double kAnywhereChance = 0.2;

Family fresh_family(Random& random, bool is_hostile) {
  using enum Family;
  if (is_hostile) return static_cast<Family>(random.between(0, static_cast<int>(kSpecial)));
  return random.one_of(
      {kNormal, kNormal, kUnit, kUnit, kSmallIntegers, kSmallIntegers, kDominantTerm, kPositionCoded});
}

Recipe choose_recipe(const FillRequest& request, const Swarm& swarm, Chooser& chooser) {
  const std::string& name = request.name;
  const std::int64_t count = element_count(request.shape);
  Recipe recipe{};
  recipe.family =
      static_cast<Family>(chooser.choose(name + ".fill", {0, kFamilyCount - 1}, kRecipe, [&](Random& random) {
        return static_cast<std::int64_t>(
            swarm.shared ? *swarm.shared : fresh_family(random, swarm.is_hostile && random.chance(0.7)));
      }));
  recipe.seed = static_cast<std::uint64_t>(chooser.choose(name + ".seed", {}, kRecipe));
  recipe.is_constant = chooser.flag(name + ".constant", swarm.constant_chance, kRecipe) ||
                       (count > kLargestUnrepeated && kind_of(request.dtype) == Kind::kComplex);
  const bool is_mixed = chooser.flag(name + ".mixed", swarm.is_hostile ? 0.12 : 0, kRecipe);
  recipe.special_chance = is_mixed && !recipe.is_constant ? 0.08 : 0;
  return recipe;
}

// The value that the request stores for this one, before its constraints.
Number held(Number value, const FillRequest& request) {
  return is_inexact(request.dtype) ? value : convert(request.dtype, value);
}

Tensor constant_tensor(Number value, const FillRequest& request) {
  return filled(request.stored, request.shape,
                constrained(held(value, request), request.stored, request.constraints));
}

// For each axis of the request, the offset in the literal of each coordinate. The same number of elements is
// a reshape. Otherwise the last axes are aligned, and each coordinate wraps around.
std::vector<Index> literal_offsets(const Tensor& literal, const FillRequest& request, bool crops_front) {
  const Shape& shape = request.shape;
  const Shape& source = literal.count() == element_count(shape) ? shape : literal.shape;
  const Strides strides = contiguous_strides(source);
  std::vector<Index> offsets(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    offsets[axis].resize(shape[axis]);
    if (axis + source.size() < shape.size()) continue;
    const std::size_t there = axis + source.size() - shape.size();
    const bool is_cropped = crops_front && literal.shape.size() == shape.size();
    const std::int64_t first = is_cropped ? std::max<std::int64_t>(literal.shape[axis] - shape[axis], 0) : 0;
    for (std::int64_t i = 0; i < shape[axis]; ++i)
      offsets[axis][i] = (first + (request.strides[axis] == 0 ? 0 : i)) % source[there] * strides[there];
  }
  return offsets;
}

// The literal's elements in the request's shape, still in the literal's dtype.
Tensor rearranged(const Tensor& literal, const FillRequest& request, bool crops_front) {
  if (literal.shape == request.shape && !is_expanded(request.shape, {request.strides})) return literal;
  Tensor tensor = zeroed(literal.dtype, request.shape);
  const std::vector<Index> offsets = literal_offsets(literal, request, crops_front);
  const std::size_t size = size_of(literal.dtype);
  std::byte* to = tensor.bytes.data();
  const auto copy_from = [&](const auto& self, std::size_t axis, std::int64_t at) -> void {
    if (axis == offsets.size()) {
      std::memcpy(to, literal.bytes.data() + at * size, size);
      to += size;
      return;
    }
    for (const std::int64_t offset : offsets[axis]) self(self, axis + 1, at + offset);
  };
  copy_from(copy_from, 0, 0);
  return tensor;
}

Tensor converted(Tensor tensor, const FillRequest& request) {
  if (tensor.dtype == request.stored && (request.dtype == request.stored || is_inexact(request.dtype)))
    return tensor;
  Tensor result = zeroed(request.stored, tensor.shape);
  const std::int64_t count = tensor.count();
  if (kind_of(tensor.dtype) != Kind::kReal || kind_of(request.stored) != Kind::kReal) {
    for (std::int64_t i = 0; i < count; ++i) result.set(i, held(tensor.at(i), request));
    return result;
  }
  std::array<double, kElementBlock> block;
  for (std::int64_t start = 0; start < count; start += std::ssize(block)) {
    const std::span values = std::span(block).first(std::min(std::ssize(block), count - start));
    load_values(tensor.dtype, tensor.address(start), values);
    store_values(result.dtype, values, result.bytes.data() + start * size_of(result.dtype));
  }
  return result;
}

// Takes a tensor that has the request's shape.
Tensor made_legal(Tensor tensor, const FillRequest& request) {
  tensor = converted(std::move(tensor), request);
  constrain_each(tensor, request.constraints);
  return tensor;
}

Tensor varied_tensor(const Recipe& recipe, const FillRequest& request) {
  if (element_count(request.shape) <= kLargestUnrepeated || is_expanded(request.shape, {request.strides}))
    return made_legal(drawn_tensor(recipe, request), request);
  FillRequest period = request;
  period.shape = {kLongPeriod};
  period.strides = {1};
  return repeated(made_legal(drawn_tensor(recipe, period), period), kLongPeriod, request.shape);
}

}  // namespace

Swarm draw_swarm(Random& random, std::int64_t elements) {
  Swarm swarm;
  swarm.is_hostile = random.chance(0.65);
  if (random.chance(0.4)) swarm.shared = fresh_family(random, swarm.is_hostile);
  // A long constant tensor is nearly free to judge, and is what makes rounding errors add up.
  // Varied tensors get rarer with length, so that each length costs about the same.
  constexpr double kMeanVariedElements = 3000;
  const double varied_chance = std::min(0.92, kMeanVariedElements / static_cast<double>(elements + 1));
  swarm.constant_chance = random.chance(varied_chance) ? 0.05 : 1;
  return swarm;
}

Tensor fill(const FillRequest& request, const Swarm& swarm, Chooser& chooser) {
  if (element_count(request.shape) == 0) return {request.stored, request.shape};
  const Choices& previous = chooser.previous();
  const auto found = previous.data.find(request.name);
  const bool is_given = found != previous.data.end() && found->second->count() > 0;
  if (std::ranges::any_of(request.constraints, &Constraint::is_preference) &&
      (is_given ||
       chooser.flag(request.name + ".anywhere", swarm.is_hostile ? kAnywhereChance : 0, kRecipe))) {
    FillRequest anywhere = request;
    std::erase_if(anywhere.constraints, std::mem_fn(&Constraint::is_preference));
    return fill(anywhere, swarm, chooser);
  }
  Tensor tensor;
  if (is_given) {
    const Tensor& literal = *found->second;
    tensor = is_uniform(literal) ? constant_tensor(literal.at(0), request)
                                 : made_legal(rearranged(literal, request, previous.crops_front), request);
  } else {
    const Recipe recipe = choose_recipe(request, swarm, chooser);
    tensor = recipe.is_constant ? constant_tensor(drawn_tensor(recipe, request).at(0), request)
                                : varied_tensor(recipe, request);
  }
  constrain_together(tensor, request.constraints);
  return tensor;
}

}  // namespace ulpfuzz
