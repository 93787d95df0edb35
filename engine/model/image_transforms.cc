#include "engine/model/image_transforms.h"

#include <algorithm>
#include <array>
#include <numbers>

namespace ulpfuzz::model {
namespace {

// One channel of one sample. What lies outside it has the low end of the range, which is black.
struct Plane {
  const Slot& slot;
  std::span<const double> values;
  std::int64_t rows = slot.shape[slot.shape.size() - 2];
  std::int64_t columns = slot.shape.back();

  [[nodiscard]] double at(std::int64_t row, std::int64_t column) const {
    return row < 0 || row >= rows || column < 0 || column >= columns ? slot.low
                                                                     : values[row * columns + column];
  }
  // `y` and `x` go from -1 to 1 across the picture.
  [[nodiscard]] double near(double y, double x) const {
    const auto index = [](double place, std::int64_t size) {
      return static_cast<std::int64_t>(std::floor((place + 1) / 2 * static_cast<double>(size)));
    };
    return at(index(y, rows), index(x, columns));
  }
};

// Gives the new value at the point (y, x) of a plane.
using Painter = std::function<double(const Plane&, double y, double x)>;

void paint(const Slot& slot, Values& values, const Painter& painter) {
  const Values before = values;
  const Plane first{slot};
  const std::int64_t area = first.rows * first.columns;
  const auto centre = [](std::int64_t index, std::int64_t size) {
    return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
  };
  for (std::int64_t flat = 0; flat < std::ssize(values); ++flat) {
    const Plane plane{slot, std::span(before).subspan(flat / area * area, area)};
    values[flat] = slot.held(painter(plane, centre(flat % area / plane.columns, plane.rows),
                                     centre(flat % plane.columns, plane.columns)));
  }
}

Painter brightness(const Slot& slot, Random& random) {
  return [step = slot.width() * random.uniform(-0.6, 0.6)](const Plane& plane, double y, double x) {
    return plane.near(y, x) + step;
  };
}

Painter contrast(const Slot& slot, Random& random) {
  return
      [factor = std::exp2(random.uniform(-5, 3)), middle = (slot.low + slot.high) / 2](
          const Plane& plane, double y, double x) { return middle + factor * (plane.near(y, x) - middle); };
}

// A rotation, a zoom, a shear and a translation, of which each is left out half of the time.
Painter affine_map(const Slot& /*slot*/, Random& random) {
  const auto amount = [&](double most) { return random.chance(0.5) ? 0 : random.uniform(-most, most); };
  return [angle = amount(std::numbers::pi / 4), zoom = std::exp2(amount(1)), shear = amount(0.5),
          down = amount(0.5), across = amount(0.5)](const Plane& plane, double y, double x) {
    return plane.near(zoom * (y * std::cos(angle) + x * std::sin(angle)) + down,
                      zoom * (x * std::cos(angle) - y * std::sin(angle) + shear * y) + across);
  };
}

Painter flip(const Slot& /*slot*/, Random& random) {
  return
      [way = random.sign()](const Plane& plane, double y, double x) { return plane.near(way * y, -way * x); };
}

Painter blur(const Slot& /*slot*/, Random& /*random*/) {
  return [](const Plane& plane, double y, double x) {
    const auto beside = [](double place, int steps, std::int64_t size) {
      const double moved = place + 2.0 * steps / static_cast<double>(size);
      return std::fabs(moved) < 1 ? moved : place;
    };
    double sum = 0;
    for (const int down : {-1, 0, 1}) {
      for (const int across : {-1, 0, 1})
        sum += plane.near(beside(y, down, plane.rows), beside(x, across, plane.columns));
    }
    return sum / 9;
  };
}

Painter grain(const Slot& slot, Random& random) {
  return [&random, spread = slot.width() * std::exp2(random.uniform(-8, -2))](const Plane& plane, double y,
                                                                              double x) {
    return plane.near(y, x) + random.uniform(-spread, spread);
  };
}

Painter occlusion(const Slot& slot, Random& random) {
  return [row = random.uniform(-1, 1), column = random.uniform(-1, 1), reach = random.uniform(0.1, 1),
          shade = slot.low + slot.width() * random.one_of({0.0, 1.0, random.unit()})](const Plane& plane,
                                                                                      double y, double x) {
    return std::fabs(y - row) < reach && std::fabs(x - column) < reach ? shade : plane.near(y, x);
  };
}

}  // namespace

void draw_picture(const Slot& slot, Values& values, Random& random) {
  const double down = random.uniform(-6, 6);
  const double across = random.uniform(-6, 6);
  const double depth = random.unit();
  // A plane's first value is still random, and gives each channel its own phase.
  paint(slot, values, [&](const Plane& plane, double y, double x) {
    const double phase = 2 * std::numbers::pi * (plane.at(0, 0) - slot.low) / std::max(slot.width(), 1e-30);
    return slot.low + slot.width() * (1 + depth * std::sin(down * y + across * x + phase)) / 2;
  });
  while (random.chance(0.6)) paint(slot, values, occlusion(slot, random));
}

void transform_picture(const Slot& slot, Values& values, Random& random) {
  constexpr std::array kTransforms = {brightness, contrast, affine_map, affine_map,
                                      flip,       blur,     grain,      occlusion};
  paint(slot, values, kTransforms[random.next() % kTransforms.size()](slot, random));
}

}  // namespace ulpfuzz::model
