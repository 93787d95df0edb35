#include "engine/model/input_mutator.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "engine/model/image_transforms.h"

namespace ulpfuzz::model {
namespace {

constexpr std::size_t kMostLandmarks = 64;

// One change to a part of one tensor.
struct Edit {
  Input& input;
  const Slot& slot;
  Values& values;
  Random& random;
  const std::vector<double>& landmarks;
  // The flat positions of the part, in row-major order.
  std::vector<std::int64_t> part;

  [[nodiscard]] double any_value() const { return values[random.next() % values.size()]; }
  [[nodiscard]] double uniform() const { return random.uniform(slot.low, slot.high); }
  [[nodiscard]] double normal() const {
    return std::sqrt(-2 * std::log(1 - random.unit())) * std::cos(2 * std::numbers::pi * random.unit());
  }
  // Half of these are within a few digits of 1, and the others reach down to the least number of the dtype.
  [[nodiscard]] double small_factor() const {
    const auto least = static_cast<double>(std::log2(format_of(slot.dtype).min_subnormal));
    return std::exp2(random.uniform(random.chance(0.5) || slot.is_whole() ? -14 : least, 0));
  }
  [[nodiscard]] double special() const {
    const double landmark = landmarks.empty() ? 0 : landmarks[random.next() % landmarks.size()];
    const double simple = slot.is_whole() ? slot.low + static_cast<double>(random.between(1, 4))
                                          : random.one_of({1.0, -1.0, 0.5, 2.0});
    const double tiny = random.sign() * small_factor();
    return slot.held(random.one_of({0.0, 0.0, slot.low, slot.high, slot.low, slot.high, landmark, simple,
                                    tiny, (slot.low + slot.high) / 2, uniform(), any_value(), any_value()}));
  }
  void set(const std::function<double(double)>& change) {
    for (const std::int64_t flat : part) values[flat] = change(values[flat]);
  }
};

// A part is a box. Along each axis it has everything, one index, or a run that reaches one end as padding
// does.
std::vector<std::int64_t> draw_part(const Shape& shape, Random& random, bool is_whole) {
  Shape box = shape;
  const Strides strides = contiguous_strides(shape);
  std::int64_t offset = 0;
  // The axes before this one get one index, which gives a sample, a row or an element.
  const std::int64_t leading = is_whole || random.chance(0.4) ? 0 : random.between(0, std::ssize(shape));
  for (std::int64_t axis = 0; axis < std::ssize(shape) && !is_whole; ++axis) {
    const std::int64_t kind = axis < leading ? 1 : random.weighted({6, leading == 0 ? 3.0 : 0.5, 1, 0.5});
    if (kind == 0) continue;
    box[axis] = kind == 1 ? 1 : random.between(1, shape[axis]);
    const std::int64_t room = shape[axis] - box[axis];
    offset += strides[axis] * (kind == 2 ? room * random.between(0, 1) : random.between(0, room));
  }
  std::vector<std::int64_t> part;
  walk(box, strides, offset, [&](std::int64_t flat) { part.push_back(flat); });
  return part;
}

void fill_constant(Edit& edit) {
  edit.set([value = edit.special()](double) { return value; });
}

void fill_nearly_constant(Edit& edit) {
  const double centre = edit.special();
  const double spread =
      edit.small_factor() * (edit.random.chance(0.5) ? edit.slot.width() : std::fabs(centre));
  edit.set([&](double) { return centre + spread * edit.normal(); });
}

void fill_uniform(Edit& edit) {
  const bool is_narrowed = edit.random.chance(0.5);
  const double a = is_narrowed ? edit.special() : edit.slot.low;
  const double b = is_narrowed ? edit.uniform() : edit.slot.high;
  edit.set([&](double) { return edit.random.uniform(a, b); });
}

void fill_two_values(Edit& edit) {
  const bool are_ends = edit.random.chance(0.5);
  const double a = are_ends ? edit.slot.low : edit.special();
  const double b = are_ends ? edit.slot.high : edit.random.one_of({-a, edit.special()});
  const double share = edit.random.one_of({0.5, 0.5, 0.1, 0.9, 1 / static_cast<double>(edit.part.size())});
  const bool alternates = edit.random.chance(0.2);
  bool is_odd = false;
  edit.set([&](double) { return (alternates ? (is_odd = !is_odd) : edit.random.chance(share)) ? a : b; });
}

void fill_ramp(Edit& edit) {
  const double step = edit.slot.is_whole()
                          ? edit.random.sign()
                          : (edit.uniform() - edit.uniform()) / static_cast<double>(edit.part.size());
  edit.set([next = edit.special(), step](double) mutable { return next += step; });
}

// A copy is usually exact, and otherwise opposite, proportional or a few roundings away.
std::function<double(double)> draw_likeness(Edit& edit) {
  const double factor =
      edit.slot.is_whole() ? 1 : edit.random.one_of({1.0, 1.0, 1.0, 1.0, -1.0, 0.5, edit.random.unit()});
  const double noise = edit.random.chance(0.15) ? std::exp2(edit.random.uniform(-24, -8)) : 0;
  return [&edit, factor, noise](double value) {
    return value * factor * (1 + noise * edit.random.uniform(-1, 1));
  };
}

// Along one axis, the part takes the values of one index, or those of a fixed distance away.
void copy_along_axis(Edit& edit) {
  if (edit.slot.shape.empty()) return;
  const std::size_t axis = edit.random.next() % edit.slot.shape.size();
  const std::int64_t size = edit.slot.shape[axis];
  const std::int64_t stride = contiguous_strides(edit.slot.shape)[axis];
  const std::int64_t chosen = edit.random.between(0, size - 1);
  const std::int64_t period = edit.random.one_of<std::int64_t>({0, 0, 0, 2, size / 2});
  const auto likeness = draw_likeness(edit);
  const Values before = edit.values;
  for (const std::int64_t flat : edit.part) {
    const std::int64_t index = flat / stride % size;
    const std::int64_t source = period > 0 ? index % period : chosen;
    if (source != index) edit.values[flat] = likeness(before[flat + (source - index) * stride]);
  }
}

// Tensors of different sizes are lined up at their ends, so that rows of one length meet.
void copy_other_tensor(Edit& edit) {
  const std::size_t count = edit.input.values.size();
  if (count == 1) return copy_along_axis(edit);
  const auto own = static_cast<std::size_t>(&edit.values - edit.input.values.data());
  const Values& source = edit.input.values[(own + 1 + edit.random.next() % (count - 1)) % count];
  const auto likeness = draw_likeness(edit);
  for (const std::int64_t flat : edit.part) edit.values[flat] = likeness(source[flat % source.size()]);
}

void scale_part(Edit& edit) {
  const double factor = edit.random.one_of({edit.small_factor(), edit.small_factor(), -1.0, 2.0, 16.0, 1e6});
  edit.set([&](double value) { return value * factor; });
}

void shift_part(Edit& edit) {
  const double step = edit.slot.is_whole() && edit.random.chance(0.5)
                          ? edit.random.sign()
                          : edit.normal() * edit.slot.width() * std::exp2(edit.random.uniform(-8, -1));
  edit.set([&](double value) { return value + step; });
}

void jitter_part(Edit& edit) {
  const double spread = edit.slot.width() * std::exp2(edit.random.uniform(-12, -1));
  edit.set([&](double value) { return value + spread * edit.normal(); });
}

// On a coarse grid, sums and differences are exact, so values that nearly cancel do so.
void round_part(Edit& edit) {
  const double grid =
      std::exp2(std::floor(std::log2(edit.slot.width() + 1e-30) - edit.random.uniform(1, 14)));
  edit.set([&](double value) { return std::nearbyint(value / grid) * grid; });
}

struct Change {
  void (*apply)(Edit&);
  // A fresh draw fills each tensor by the first weight, and a mutation goes by the second.
  double when_drawing;
  double when_mutating;
};

constexpr std::array<Change, 11> kChanges = {{{fill_constant, 3, 5},
                                              {fill_nearly_constant, 2, 1},
                                              {fill_uniform, 4, 3},
                                              {fill_two_values, 2, 1.5},
                                              {fill_ramp, 0.5, 0.3},
                                              {copy_along_axis, 2, 3},
                                              {copy_other_tensor, 2, 2},
                                              {scale_part, 1.5, 2},
                                              {shift_part, 0, 1},
                                              {jitter_part, 0, 2},
                                              {round_part, 0.5, 1}}};

void apply_change(Edit edit, double Change::*weight) {
  std::array<double, kChanges.size()> weights{};
  std::ranges::transform(kChanges, weights.begin(), weight);
  kChanges[edit.random.weighted(weights)].apply(edit);
  edit.set([&](double value) { return edit.slot.held(value); });
}

}  // namespace

void InputMutator::learn(double landmark) {
  if (landmarks_.size() < kMostLandmarks && std::ranges::count(landmarks_, landmark) == 0)
    landmarks_.push_back(landmark);
}

Input InputMutator::draw(const Form& form) {
  Input input = uniform_input(form, random_);
  for (std::size_t i = 0; i < form.slots.size(); ++i) {
    const Slot& slot = form.slots[i];
    if (slot.is_image && random_.chance(0.5)) {
      draw_picture(slot, input.values[i], random_);
      continue;
    }
    apply_change({input, slot, input.values[i], random_, landmarks_, draw_part(slot.shape, random_, true)},
                 &Change::when_drawing);
  }
  if (random_.chance(0.5)) mutate(input);
  return input;
}

void InputMutator::mutate(Input& input) {
  do {
    const std::size_t i = random_.next() % input.values.size();
    const Slot& slot = input.form->slots[i];
    if (slot.is_image && random_.chance(0.6)) {
      transform_picture(slot, input.values[i], random_);
      continue;
    }
    apply_change({input, slot, input.values[i], random_, landmarks_, draw_part(slot.shape, random_, false)},
                 &Change::when_mutating);
  } while (random_.chance(0.3));
}

}  // namespace ulpfuzz::model
