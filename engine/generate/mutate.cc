#include "engine/generate/mutate.h"

#include <cmath>

#include "engine/generate/values.h"
#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

using Role = Choice::Role;

// With this many points, one call shows in which direction an error rises.
constexpr std::int64_t kZoomLength = 32;

// How many of a choice's lowest values are its neighbours. `resize` tries the larger sizes.
std::int64_t reach_of(const Choice& choice) {
  const std::int64_t span = choice.range.high - choice.range.low + 1;
  if (choice.role == Role::kRecipe || choice.role == Role::kPlan || span == 1) return 0;
  if (choice.role == Role::kLayout && span > 8) return 0;
  return std::min<std::int64_t>(span, choice.role == Role::kSize ? 10 : 64);
}

class Mutation {
 public:
  Mutation(const Generator& generator, const Op& op, const Parent& parent, Random& random)
      : generator_(generator), op_(op), parent_(parent), random_(random), choices_(parent.choices) {}

  std::optional<Case> run(Mutator mutator, const Parent& other) {
    return edit(mutator, other) ? generator_.replay(op_, choices_, &random_) : std::nullopt;
  }

  std::optional<Case> run_neighbour(std::int64_t which) {
    for (const auto& [name, choice] : parent_.choices.values) {
      if (which >= reach_of(choice)) {
        which -= reach_of(choice);
        continue;
      }
      if (choice.range.low + which == choice.value) break;
      if (choice.role == Role::kDType) resample_for_new_dtype();
      choices_.values[name].value = choice.range.low + which;
      return generator_.replay(op_, choices_, &random_);
    }
    return std::nullopt;
  }

 private:
  bool edit(Mutator mutator, const Parent& other) {
    switch (mutator) {
      case Mutator::kRedraw:
        return redraw();
      case Mutator::kNudge:
        return nudge();
      case Mutator::kResize:
        return resize();
      case Mutator::kRetype:
        resample_for_new_dtype();
        return forget(pick({Role::kDType}));
      case Mutator::kRelayout:
        return forget(pick({Role::kLayout}));
      case Mutator::kSplice:
        return splice(other);
      case Mutator::kResample:
        return resample(pick_tensor());
      case Mutator::kPoke:
        return poke();
      case Mutator::kScale:
        return scale();
      case Mutator::kJitter:
        return scatter(false);
      case Mutator::kZoom:
        break;
    }
    return scatter(true);
  }

  // Returns an empty name if there are no names.
  std::string any_of(const std::vector<std::string>& names) {
    return names.empty() ? "" : names[random_.next() % names.size()];
  }

  [[nodiscard]] std::vector<std::string> names_with(std::initializer_list<Role> roles) const {
    std::vector<std::string> names;
    for (const auto& [name, choice] : choices_.values) {
      if (choice.range.low < choice.range.high && std::count(roles.begin(), roles.end(), choice.role) > 0)
        names.push_back(name);
    }
    return names;
  }

  std::string pick(std::initializer_list<Role> roles) { return any_of(names_with(roles)); }

  std::string pick_tensor() {
    std::vector<std::string> names;
    for (const auto& [name, value] : parent_.focus) names.push_back(name);
    return any_of(names);
  }

  [[nodiscard]] bool is_scalar(const std::string& name) const {
    return choices_.data.contains(name) && !parent_.focus.contains(name);
  }

  bool forget(const std::string& name) { return choices_.values.erase(name) > 0; }

  bool resample(const std::string& name) {
    choices_.values.erase_if([&](const auto& each) {
      return each.second.role == Role::kRecipe && each.first.starts_with(name + '.');
    });
    choices_.data.erase(name);
    return !name.empty();
  }

  bool redraw() {
    std::vector<std::string> names =
        names_with({Role::kOption, Role::kRank, Role::kSize, Role::kAxis, Role::kAxisSet});
    for (const auto& [name, literal] : choices_.data) {
      if (is_scalar(name)) names.push_back(name);
    }
    const std::string name = any_of(names);
    return forget(name) || resample(name);
  }

  bool nudge() {
    const std::string name = pick({Role::kOption, Role::kRank, Role::kSize, Role::kAxis});
    if (name.empty()) return false;
    Choice& choice = choices_.values[name];
    const std::int64_t step = random_.one_of({1, 1, 1, 2, 3, 4}) * (random_.chance(0.5) ? 1 : -1);
    const bool fits = choice.value + step >= choice.range.low && choice.value + step <= choice.range.high;
    choice.value += fits ? step : -step;
    return true;
  }

  bool resize() {
    const std::string name = pick({Role::kSize});
    if (name.empty()) return false;
    std::int64_t& size = choices_.values[name].value;
    size = random_.chance(0.5) ? short_length(random_) : random_.one_of({size / 2, 2 * size, 4 * size});
    return true;
  }

  // A scalar was drawn within its dtype's range, and may lie outside the next one's.
  void resample_for_new_dtype() {
    const bool keeps_tensors = random_.chance(0.5);
    for (const auto& [name, literal] : parent_.choices.data) {
      if (!keeps_tensors || is_scalar(name)) resample(name);
    }
  }

  bool splice(const Parent& other) {
    for (const auto& [name, choice] : other.choices.values) {
      if (choice.role != Role::kDType && choice.role != Role::kPlan && random_.chance(0.3))
        choices_.values[name] = choice;
    }
    for (const auto& [name, literal] : other.choices.data) {
      if (other.focus.contains(name) && parent_.focus.contains(name) && random_.chance(0.3))
        choices_.data[name] = literal;
    }
    return &other != &parent_;
  }

  // Replaces each element by `change(value, dtype)`.
  template <class Change>
  bool change_elements(const std::string& name, Change change) {
    const auto literal = choices_.data.find(name);
    if (literal == choices_.data.end() || literal->second->count() == 0) return false;
    Tensor changed = *literal->second;
    for (std::int64_t i = 0; i < changed.count(); ++i) changed.set(i, change(changed.at(i), changed));
    literal->second = std::make_shared<const Tensor>(std::move(changed));
    return true;
  }

  bool poke() {
    const Family family =
        random_.one_of({Family::kSpecial, Family::kThresholds, Family::kExactPoints, Family::kWholeRange});
    const Random traits(random_.next());
    return change_elements(pick_tensor(), [&](Number value, const Tensor& tensor) {
      if (!random_.chance(2.0 / static_cast<double>(tensor.count() + 1))) return value;
      const bool is_imaginary = kind_of(tensor.dtype) == Kind::kComplex && random_.chance(0.5);
      (is_imaginary ? value.im : value.re) = draw_value(family, tensor.dtype, traits, random_);
      return value;
    });
  }

  bool scale() {
    const double reach = random_.one_of({0.25, 1.0, 4.0, 16.0});
    const Extended factor = std::exp2(random_.uniform(-reach, reach)) * (random_.chance(0.15) ? -1 : 1);
    const bool shifts = random_.chance(0.25);
    return change_elements(pick_tensor(), [&](Number value, const Tensor& tensor) -> Number {
      if (shifts) return {value.re + factor * magnitude(tensor.at(0)), value.im};
      return {value.re * factor, value.im * factor};
    });
  }

  // Moves the elements of every float tensor by a relative distance, from where they are or from the
  // focus. The distance's range is uniform in the exponent, since a peak may be of any width.
  bool scatter(bool from_focus) {
    if (from_focus && !lengthen()) return false;
    const double depth = random_.unit();
    bool has_changed = false;
    for (const auto& [name, focus] : parent_.focus) {
      const auto literal = choices_.data.find(name);
      if (literal == choices_.data.end() || !is_inexact(literal->second->dtype)) continue;
      const double width = std::exp2(-depth * depth * (format_of(literal->second->dtype).digits - 2));
      has_changed |= change_elements(name, [&, centre = focus](Number value, const Tensor&) -> Number {
        if (from_focus) value = centre;
        return {value.re * (1 + random_.uniform(-width, width)),
                value.im * (1 + random_.uniform(-width, width))};
      });
    }
    return has_changed;
  }

  bool lengthen() {
    const bool is_long_enough = std::any_of(choices_.data.begin(), choices_.data.end(), [](const auto& each) {
      return each.second->count() >= kZoomLength;
    });
    const std::string name = pick({Role::kSize});
    if (is_long_enough || name.empty()) return true;
    choices_.values[name].value = kZoomLength;
    std::optional<Case> longer = generator_.replay(op_, choices_, &random_);
    if (longer) choices_ = std::move(longer->choices);
    return longer.has_value();
  }

  const Generator& generator_;
  const Op& op_;
  const Parent& parent_;
  Random& random_;
  Choices choices_;
};

}  // namespace

Parent parent_of(const Case& drawn, const Index& focus) {
  Parent parent{drawn.choices};
  for (const Input& input : drawn.inputs) {
    const Tensor& tensor = *input.tensor;
    const Number value = parent.focus[input.name] =
        tensor.count() == 0 ? Number{} : tensor.at(wrapped_position(focus, tensor.shape));
    if (tensor.count() <= kLongestShort) continue;
    parent.choices.data.erase(input.name);
    if (is_uniform(tensor))
      parent.choices.data[input.name] = std::make_shared<const Tensor>(filled(tensor.dtype, {}, value));
  }
  parent.choices.values.erase_if([&](const auto& each) {
    return each.second.role == Role::kRecipe &&
           parent.choices.data.contains(each.first.substr(0, each.first.rfind('.')));
  });
  return parent;
}

std::optional<Case> mutate(const Generator& generator, const Op& op, Mutator mutator, const Parent& parent,
                           const Parent& other, Random& random) {
  return Mutation(generator, op, parent, random).run(mutator, other);
}

std::int64_t neighbour_count(const Parent& parent) {
  std::int64_t count = 0;
  for (const auto& [name, choice] : parent.choices.values) count += reach_of(choice);
  return count;
}

std::optional<Case> neighbour(const Generator& generator, const Op& op, const Parent& parent,
                              std::int64_t which, Random& random) {
  // A prime stride visits them all, and spreads a sweep that is cut short over every choice.
  constexpr std::int64_t kStride = 1'000'003;
  return Mutation(generator, op, parent, random).run_neighbour(which * kStride % neighbour_count(parent));
}

}  // namespace ulpfuzz
