// The passes over options, dtypes and shapes.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/generate/plan.h"
#include "engine/generate/tiling.h"
#include "engine/triage/shrinker.h"
#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

using Role = Choice::Role;

std::vector<std::string> names_with(const Choices& choices, std::initializer_list<Role> roles) {
  std::vector<std::string> names;
  for (const auto& [name, choice] : choices.values) {
    if (std::ranges::count(roles, choice.role) > 0) names.push_back(name);
  }
  return names;
}

// An earlier edit may have removed the choice, and then there is nothing to lower.
Choice current(const Shrinker& shrinker, const std::string& name) {
  const auto found = shrinker.choices().values.find(name);
  return found == shrinker.choices().values.end() ? Choice{0, {0, 0}} : found->second;
}

bool has_varied_data(const Choices& choices) {
  return std::ranges::any_of(choices.data, [](const auto& entry) { return !is_uniform(*entry.second); });
}

bool attempt_value(Shrinker& shrinker, const std::string& name, std::int64_t value) {
  Choices edited = shrinker.choices();
  edited.values[name].value = value;
  if (shrinker.attempt(edited)) return true;
  edited.crops_front = true;
  return has_varied_data(edited) && edited.values[name].role == Role::kSize && shrinker.attempt(edited);
}

// Bugs tend to begin at a power of two or just past it, and need not show at every larger size. So this tries
// those sizes from the smallest up, and then bisects the last gap.
void shrink_size(Shrinker& shrinker, const std::string& name) {
  const Choice start = current(shrinker, name);
  if (start.value == start.simplest() || attempt_value(shrinker, name, start.simplest())) return;
  std::int64_t passes = start.simplest();
  for (std::int64_t power = 2; power < current(shrinker, name).value; power *= 2) {
    for (const std::int64_t size : {power, power + 1}) {
      if (size > passes && size < current(shrinker, name).value && !attempt_value(shrinker, name, size))
        passes = size;
    }
  }
  for (std::int64_t fails = 0; (fails = current(shrinker, name).value) > passes + 1;) {
    const std::int64_t middle = passes + (fails - passes) / 2;
    if (!attempt_value(shrinker, name, middle)) passes = middle;
  }
}

// Removes one position from the first axis of each literal that is `length` long.
Choices without_position(Choices choices, std::int64_t length, std::int64_t position) {
  for (auto& [name, literal] : choices.data) {
    const auto axis = std::ranges::find(literal->shape, length) - literal->shape.begin();
    if (axis == std::ssize(literal->shape)) continue;
    Shape shape = literal->shape;
    --shape[axis];
    Tensor shorter = filled(literal->dtype, shape, {});
    for (std::int64_t from = 0, to = 0; from < literal->count(); ++from) {
      if (unflatten(from, literal->shape)[axis] != position) shorter.set(to++, literal->at(from));
    }
    literal = std::make_shared<const Tensor>(std::move(shorter));
  }
  return choices;
}

// Cropping takes only the ends, and the elements that matter may lie far apart.
void shrink_middle(Shrinker& shrinker, const std::string& name) {
  constexpr std::int64_t kLongestThinned = 64;
  if (shrinker.best().drawn.elements() > kLongestShort || current(shrinker, name).value > kLongestThinned ||
      !has_varied_data(shrinker.choices()))
    return;
  for (std::int64_t position = current(shrinker, name).value - 2; position > 0; --position) {
    const std::int64_t length = current(shrinker, name).value;
    Choices edited = without_position(shrinker.choices(), length, position);
    edited.values[name].value = length - 1;
    shrinker.attempt(edited);
  }
}

std::string size_name(const std::string& shape, std::int64_t axis) {
  return fmt::format("{}[{}]", shape, axis);
}

// With `moves_axes`, axis choices follow the axes that they named.
Choices without_axis(Choices choices, const std::string& shape, std::int64_t axis, bool moves_axes) {
  const std::int64_t rank = choices.values[shape + ".rank"].value--;
  for (std::int64_t i = axis; i + 1 < rank; ++i)
    choices.values[size_name(shape, i)] = choices.values[size_name(shape, i + 1)];
  for (auto& [name, choice] : choices.values) {
    if (!moves_axes) break;
    if (choice.role == Role::kAxis && choice.value > axis) --choice.value;
    if (choice.role == Role::kAxisSet)
      choice.value = (choice.value & ((1 << axis) - 1)) | (choice.value >> (axis + 1) << axis);
  }
  return choices;
}

// Multiplies the axis into its neighbour, which keeps the elements and their order.
Choices with_axis_merged(Choices choices, const std::string& shape, std::int64_t axis) {
  const std::int64_t neighbour = axis == 0 ? 1 : axis - 1;
  choices.values[size_name(shape, neighbour)].value *= choices.values[size_name(shape, axis)].value;
  return without_axis(std::move(choices), shape, axis, true);
}

void shrink_rank(Shrinker& shrinker, const std::string& rank_name) {
  const std::string shape = rank_name.substr(0, rank_name.rfind('.'));
  for (std::int64_t axis = current(shrinker, rank_name).value; axis-- > 0;) {
    const Choice rank = current(shrinker, rank_name);
    if (rank.value <= rank.range.low) return;
    const Choices now = shrinker.choices();
    if (shrinker.attempt(without_axis(now, shape, axis, true)) ||
        shrinker.attempt(without_axis(now, shape, axis, false)))
      continue;
    if (rank.value > 1 && current(shrinker, size_name(shape, axis)).value > 1)
      shrinker.attempt(with_axis_merged(now, shape, axis));
  }
}

template <class Map>
Choices with_data_mapped(Choices choices, DType dtype, Map map) {
  for (auto& [name, literal] : choices.data) {
    if (kind_of(literal->dtype) != kind_of(dtype) || literal->dtype == dtype || literal->count() == 0)
      continue;
    Tensor mapped = filled(dtype, is_uniform(*literal) ? Shape{} : literal->shape, {});
    for (std::int64_t i = 0; i < mapped.count(); ++i)
      mapped.set(i, {map(literal->at(i).re, literal->dtype), map(literal->at(i).im, literal->dtype)});
    literal = std::make_shared<const Tensor>(std::move(mapped));
  }
  return choices;
}

std::vector<Choices> with_values_carried(const Choices& plain, DType dtype) {
  if (!is_inexact(dtype)) {
    const auto to_limits = [&](Extended x, DType from) {
      return x != 0 && x == format_of(from).lowest ? format_of(dtype).lowest
                                                   : (x == format_of(from).max ? format_of(dtype).max : x);
    };
    return {plain, with_data_mapped(plain, dtype, to_limits)};
  }
  const auto range_ratio = [&](DType from) {
    return std::log(format_of(dtype).max) / std::log(format_of(from).max);
  };
  // An argument of exp scales with the range's logarithm, and any other magnitude with its power.
  const auto as_exponent = [&](Extended x, DType from) {
    return std::fabs(x) > 4 ? x * range_ratio(from) : x;
  };
  const auto as_magnitude = [&](Extended x, DType from) {
    return is_ordinary(format_of(DType::kFloat16), x)
               ? x
               : std::copysign(std::pow(std::fabs(x), range_ratio(from)), x);
  };
  return {plain, with_data_mapped(plain, dtype, as_exponent), with_data_mapped(plain, dtype, as_magnitude)};
}

}  // namespace

std::vector<Choices> retyped(const Choices& choices, DType dtype) {
  Choices plain = choices;
  std::size_t widest = 1;
  for (const std::string& name : names_with(choices, {Role::kDType})) {
    widest = std::max(widest, size_of(static_cast<DType>(plain.values[name].value)));
    plain.values[name].value = static_cast<std::int64_t>(dtype);
  }
  std::vector<Choices> ways = with_values_carried(plain, dtype);
  Choice* longest = nullptr;
  for (auto& [name, choice] : plain.values) {
    if (choice.role == Role::kSize && (longest == nullptr || choice.value > longest->value))
      longest = &choice;
  }
  const bool fills_vectors = longest != nullptr && longest->value > 1 && longest->value <= kLongestShort;
  if (!fills_vectors || widest <= size_of(dtype)) return ways;
  longest->value *= static_cast<std::int64_t>(widest / size_of(dtype));
  for (Choices& way : with_values_carried(plain, dtype)) ways.push_back(std::move(way));
  return ways;
}

Choices retyped_nearby(const Choices& choices, DType dtype, Random& random) {
  return with_data_mapped(retyped(choices, dtype).front(), dtype,
                          [&](Extended x, DType) { return x * std::exp2(random.uniform(-3, 3)); });
}

void shrink_repeats(Shrinker& shrinker) {
  for (const std::string& name : names_with(shrinker.choices(), {Role::kRepeats})) {
    const std::int64_t rows = current(shrinker, name.substr(kRepeatsPrefix.size())).value;
    for (const std::int64_t fewer : {std::int64_t{1}, std::int64_t{2}, kLongestGridAxis / rows + 2}) {
      if (fewer < current(shrinker, name).value && attempt_value(shrinker, name, fewer)) break;
    }
  }
}

void shrink_options(Shrinker& shrinker) {
  constexpr std::int64_t kLowestTried = 8;
  // A bug that needs no twin, or no second derivative, is reported on the case without it.
  for (const std::string& name :
       {kRelationChoice, kOrderChoice, std::string("@mode1"), std::string("@mode2"), std::string("@at")}) {
    const Choice choice = current(shrinker, name);
    if (choice.value > choice.range.low) attempt_value(shrinker, name, choice.range.low);
  }
  Choices contiguous = shrinker.choices();
  for (const std::string& name : names_with(contiguous, {Role::kLayout})) contiguous.values[name].value = 0;
  shrinker.attempt(contiguous);
  for (const std::string& name :
       names_with(shrinker.choices(), {Role::kLayout, Role::kOption, Role::kAxis, Role::kAxisSet})) {
    const Choice choice = current(shrinker, name);
    for (std::int64_t value = choice.range.low;
         value < std::min(choice.value, choice.range.low + kLowestTried); ++value) {
      if (attempt_value(shrinker, name, value)) break;
    }
  }
}

void shrink_dtypes(Shrinker& shrinker) {
  const std::vector<std::string> names = names_with(shrinker.choices(), {Role::kDType});
  const auto rank_of = [](DType dtype) { return format_of(dtype).shrink_rank; };
  std::vector<DType> simplest_first(all_dtypes().begin(), all_dtypes().end());
  std::ranges::stable_sort(simplest_first, {}, rank_of);
  for (const DType dtype : simplest_first) {
    const auto value = static_cast<std::int64_t>(dtype);
    const auto is_simpler = [&](const std::string& name) {
      return rank_of(dtype) < rank_of(static_cast<DType>(current(shrinker, name).value));
    };
    if (std::ranges::none_of(names, is_simpler)) return;
    const std::vector<Choices> ways = retyped(shrinker.choices(), dtype);
    if (std::ranges::any_of(ways, [&](const Choices& way) { return shrinker.attempt(way); })) return;
    for (const std::string& name : names) {
      if (names.size() > 1 && is_simpler(name)) attempt_value(shrinker, name, value);
    }
  }
}

void shrink_shapes(Shrinker& shrinker) {
  for (const std::string& name : names_with(shrinker.choices(), {Role::kRank})) shrink_rank(shrinker, name);
  for (const std::string& name : names_with(shrinker.choices(), {Role::kSize})) shrink_size(shrinker, name);
  for (const std::string& name : names_with(shrinker.choices(), {Role::kSize})) shrink_middle(shrinker, name);
}

}  // namespace ulpfuzz
