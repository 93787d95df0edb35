#include "engine/generate/fill.h"

#include <algorithm>
#include <cmath>

#include "engine/generate/constraints.h"

namespace ulpfuzz {
namespace {

constexpr Choice::Role kRecipe = Choice::Role::kRecipe;

Family fresh_family(Random& random, bool is_hostile) {
  return static_cast<Family>(
      random.between(0, is_hostile ? kFamilyCount - 1 : static_cast<int>(Family::kUnit)));
}

struct Recipe {
  Family family;
  std::uint64_t seed;
  bool is_constant;
  // The probability that an element is a special value instead.
  double special_chance;

  [[nodiscard]] Number at(std::int64_t coordinate_hash, DType dtype) const {
    Random traits(seed);
    Random own(traits.next() ^ static_cast<std::uint64_t>(coordinate_hash));
    const Family drawn = own.chance(special_chance) ? Family::kSpecial : family;
    const bool is_positive = traits.chance(0.2);
    const auto other = static_cast<Family>(traits.between(0, kFamilyCount - 2));
    const std::int64_t odd_part = traits.between(0, 5);
    const bool is_complex = kind_of(dtype) == Kind::kComplex;
    Number value{draw_value(is_complex && odd_part == 0 ? other : drawn, dtype, traits, own)};
    if (is_complex && odd_part != 2) value.im = draw_value(odd_part == 1 ? other : drawn, dtype, traits, own);
    if (is_positive) value.re = std::fabs(value.re);
    return value;
  }
};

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
  recipe.is_constant =
      chooser.flag(name + ".constant", swarm.constant_chance, kRecipe) || count > kLargestVaried;
  const bool is_mixed = chooser.flag(name + ".mixed", swarm.is_hostile ? 0.12 : 0, kRecipe);
  recipe.special_chance = is_mixed && !recipe.is_constant ? 0.08 : 0;
  return recipe;
}

// The strides are drawn from the last axis on, so that a change of rank keeps the values too. They are small
// enough not to overflow.
Strides hashing_strides(const FillRequest& request) {
  Random random(0);
  Strides strides(request.shape.size());
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    const std::int64_t stride = random.between(1, std::int64_t{1} << 34);
    strides[axis] = request.strides[axis] == 0 ? 0 : stride;
  }
  return strides;
}

// The position in `literal` of the element at `flat`. The same number of elements is a reshape.
std::int64_t literal_position(const Tensor& literal, const FillRequest& request, std::int64_t flat,
                              bool crops_front) {
  const Shape& shape = request.shape;
  Index index = unflatten(flat, shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (request.strides[axis] == 0) index[axis] = 0;
    if (crops_front && literal.shape.size() == shape.size())
      index[axis] += std::max<std::int64_t>(literal.shape[axis] - shape[axis], 0);
  }
  return wrapped_position(index, literal.count() == element_count(shape) ? shape : literal.shape);
}

}  // namespace

Swarm draw_swarm(Random& random, std::int64_t elements) {
  Swarm swarm;
  swarm.is_hostile = random.chance(0.65);
  if (random.chance(0.4)) swarm.shared = fresh_family(random, swarm.is_hostile);
  // A long constant tensor is nearly free to judge, and is what makes rounding errors add up.
  // Varied tensors get rarer with length, so that each length costs about the same.
  constexpr double kMeanVariedElements = 1500;
  const double varied_chance = std::min(0.92, kMeanVariedElements / static_cast<double>(elements + 1));
  swarm.constant_chance = random.chance(varied_chance) ? 0.05 : 1;
  return swarm;
}

Tensor fill(const FillRequest& request, const Swarm& swarm, Chooser& chooser) {
  if (element_count(request.shape) == 0) return {request.stored, request.shape};
  const auto legal = [&](Number value) {
    if (!is_inexact(request.dtype)) value = convert(request.dtype, value);
    return constrained(value, request.stored, request.constraints);
  };
  const Choices& previous = chooser.previous();
  const auto found = previous.data.find(request.name);
  Tensor tensor;
  if (found != previous.data.end() && found->second->count() > 0) {
    const Tensor& literal = *found->second;
    tensor = filled(request.stored, request.shape, legal(literal.at(0)));
    const bool is_as_it_lies = literal.shape == request.shape && std::ranges::count(request.strides, 0) == 0;
    for (std::int64_t i = is_uniform(literal) ? tensor.count() : 0; i < tensor.count(); ++i) {
      const std::int64_t from =
          is_as_it_lies ? i : literal_position(literal, request, i, previous.crops_front);
      tensor.set(i, legal(literal.at(from)));
    }
  } else {
    const Recipe recipe = choose_recipe(request, swarm, chooser);
    tensor = filled(request.stored, request.shape, legal(recipe.at(0, request.dtype)));
    std::int64_t next = 0;
    if (!recipe.is_constant) {
      walk(request.shape, hashing_strides(request), 0,
           [&](std::int64_t hash) { tensor.set(next++, legal(recipe.at(hash, request.dtype))); });
    }
  }
  constrain_together(tensor, request.constraints);
  return tensor;
}

}  // namespace ulpfuzz
