#include "engine/generate/recipe.h"

#include <algorithm>
#include <cmath>

#include "core/program/elements.h"

namespace ulpfuzz {
namespace {

// How the real or the imaginary parts of a tensor are drawn.
struct PartRecipe {
  Distribution values;
  double special_chance = 0;
  bool is_positive = false;
  bool is_zero = false;
};

// One part of a complex tensor in three is of another family, and one tensor in six has no imaginary part.
std::array<PartRecipe, 2> part_recipes(const Recipe& recipe, DType dtype) {
  Random traits(recipe.seed);
  const std::array seeds = {traits.next(), traits.next()};
  const bool is_positive = traits.chance(0.2) && recipe.family != Family::kPositionCoded;
  const auto other = static_cast<Family>(traits.between(0, static_cast<int>(Family::kWholeRange)));
  const std::int64_t odd_part = traits.between(0, 5);
  const auto part = [&](std::int64_t which) {
    const bool is_odd = kind_of(dtype) == Kind::kComplex && odd_part == which;
    return PartRecipe{{is_odd ? other : recipe.family, dtype, traits, seeds[which]},
                      is_odd ? 0 : recipe.special_chance,
                      is_positive && which == 0,
                      odd_part == 2 && which == 1};
  };
  return {part(0), part(1)};
}

// `special_seed` is the same for both parts, so that an element's parts are special together.
template <class Real>
void draw_part(const PartRecipe& part, std::uint64_t special_seed, std::span<const std::int64_t> positions,
               std::span<Real> values) {
  if (part.is_zero) return std::fill(values.begin(), values.end(), 0);
  draw_values(part.values, positions, values);
  for (std::size_t i = 0; part.special_chance > 0 && i < values.size(); ++i) {
    const auto position = static_cast<std::uint64_t>(positions[i]);
    if (!Random(special_seed ^ position).chance(part.special_chance)) continue;
    Random own(part.values.seed ^ position);
    values[i] = static_cast<Real>(draw_value(Family::kSpecial, part.values.dtype, part.values.traits, own));
  }
  if (!part.is_positive) return;
  for (Real& value : values) value = std::fabs(value);
}

// Calls `visit(position, length, step)` for each run along the last axis, in row-major order.
template <class Visit>
void walk_rows(const Shape& shape, const Strides& weights, Visit visit) {
  if (shape.empty()) return visit(0, 1, 0);
  walk(Shape(shape.begin(), shape.end() - 1), weights, 0,
       [&](std::int64_t position) { visit(position, shape.back(), weights.back()); });
}

// Fills `tensor` with values for `dtype`. `weights` give each element its position.
template <class Real>
void draw_elements(const Recipe& recipe, DType dtype, const Strides& weights, Tensor& tensor) {
  const std::array<PartRecipe, 2> parts = part_recipes(recipe, dtype);
  std::array<std::int64_t, kElementBlock> positions;
  std::array<Real, kElementBlock> part;
  std::array<Real, 2 * kElementBlock> pairs;
  std::size_t count = 0;
  std::byte* to = tensor.bytes.data();
  const auto store_block = [&] {
    const bool is_complex = kind_of(dtype) == Kind::kComplex;
    for (std::size_t which = 0; which < (is_complex ? 2 : 1); ++which) {
      draw_part<Real>(parts[which], recipe.seed, {positions.data(), count}, {part.data(), count});
      for (std::size_t i = 0; is_complex && i < count; ++i) pairs[2 * i + which] = part[i];
    }
    store_values(real_dtype(tensor.dtype),
                 is_complex ? std::span<const Real>(pairs.data(), 2 * count) : std::span(part.data(), count),
                 to);
    to += count * size_of(tensor.dtype);
    count = 0;
  };
  walk_rows(tensor.shape, weights, [&](std::int64_t position, std::int64_t length, std::int64_t step) {
    while (length > 0) {
      const std::int64_t taken =
          std::min<std::int64_t>(length, static_cast<std::int64_t>(kElementBlock - count));
      std::int64_t* next = positions.data() + count;
      for (std::int64_t i = 0; i < taken; ++i, position += step) next[i] = position;
      length -= taken;
      count += taken;
      if (count == kElementBlock) store_block();
    }
  });
  if (count > 0) store_block();
}

}  // namespace

Tensor drawn_tensor(const Recipe& recipe, const FillRequest& request) {
  Tensor tensor = zeroed(is_inexact(request.dtype) ? request.stored : request.dtype,
                         recipe.is_constant ? Shape{} : request.shape);
  Strides weights(tensor.shape.size());
  for (std::size_t axis = 0; axis < weights.size(); ++axis)
    weights[axis] = request.strides[axis] == 0 ? 0 : position_weight(weights.size() - 1 - axis);
  if (fits_double(tensor.dtype)) {
    draw_elements<double>(recipe, request.dtype, weights, tensor);
  } else {
    draw_elements<Extended>(recipe, request.dtype, weights, tensor);
  }
  return tensor;
}

}  // namespace ulpfuzz
