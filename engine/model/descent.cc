#include "engine/model/descent.h"

#include <algorithm>
#include <numeric>

namespace ulpfuzz::model {
namespace {

// A measure counts as progress if it takes this share off the margin.
constexpr double kLeastProgress = 0.004;
// A descent takes at most this many times its patience.
constexpr int kMostPatiences = 20;
// A margin that has fallen to this share of its first value is probably held up only by rounding.
constexpr double kNearlyThere = 1e-3;
// An exact zero of several sums at once is a matter of luck, so the last steps get this much more patience.
constexpr int kFinishingPatiences = 8;
constexpr std::size_t kRememberedSteps = 8;

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(Values& to, double factor, const Values& other) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * other[i];
}

// The slots' values in one vector, each in units of its range's width, and the margin's gradient in those
// units.
struct Point {
  Input input;
  double margin = 0;
  Values place;
  // An element that is at an end of its range, and would move past it, has no slope.
  Values slope;
  std::vector<Swap> swaps;
};

class Descender {
 public:
  Descender(int patience, const Measure& measure, Random& random)
      : patience_(patience), measure_(measure), random_(random) {}

  Descent run(Input start, Method method) {
    const std::optional<Point> first = visit(start);
    if (!first) return {std::move(start)};
    by_swaps();
    idle_ = 0;
    const bool has_slope = dot(best_->slope, best_->slope) > 0;
    if (has_slope && method == Method::kNewton) by_newton();
    if (has_slope && method == Method::kSigns) by_signs();
    if (has_slope && method == Method::kCurvature) by_curvature();
    const bool is_nearly_there = has_slope && best_->margin < kNearlyThere * first->margin;
    if (is_nearly_there) finish();
    return {std::move(best_->input), best_->margin, has_slope, is_nearly_there};
  }

 private:
  [[nodiscard]] bool goes_on() const {
    return !has_ended_ && idle_ < patience_ && measures_ < kMostPatiences * patience_;
  }

  std::optional<Point> visit(Input input) {
    const Reading reading = measure_(input);
    ++measures_;
    ++idle_;
    has_ended_ = reading.ends_descent || (reading.margin && *reading.margin <= 0);
    if (!reading.margin) return std::nullopt;
    Point point{.input = std::move(input), .margin = *reading.margin, .swaps = reading.swaps};
    for (std::size_t i = 0; i < point.input.values.size(); ++i) {
      const Slot& slot = point.input.form->slots[i];
      const bool has_slopes = i < reading.slopes.size() && !reading.slopes[i].empty();
      for (std::size_t flat = 0; flat < point.input.values[i].size(); ++flat) {
        const double value = point.input.values[i][flat];
        const double slope = has_slopes ? reading.slopes[i][flat] * slot.width() : 0;
        point.place.push_back(slot.width() > 0 ? value / slot.width() : 0);
        point.slope.push_back((slope > 0 ? value > slot.low : value < slot.high) ? slope : 0);
      }
    }
    if (!best_ || point.margin < (1 - kLeastProgress) * last_progress_) {
      last_progress_ = point.margin;
      idle_ = 0;
    }
    if (!best_ || point.margin <= best_->margin) best_ = point;
    return point;
  }

  std::optional<Point> step_from(const Point& from, double factor, const Values& direction) {
    Input input = from.input;
    auto step = direction.begin();
    for (std::size_t i = 0; i < input.values.size(); ++i) {
      const Slot& slot = input.form->slots[i];
      for (double& value : input.values[i]) {
        const double moved = value - factor * *step++ * slot.width();
        if (!std::isnan(moved)) value = std::clamp(moved, slot.low, slot.high);
      }
    }
    return visit(std::move(input));
  }

  // The multiple of the slope that would bring a linear margin to 0.
  static double newton_factor(const Point& point) {
    const double squares = dot(point.slope, point.slope);
    return squares > 0 ? point.margin / squares : 0;
  }

  // This is HotFlip. The gradient foretells a swap only roughly, so fewer are made at once after a failure.
  void by_swaps() {
    for (std::size_t count = best_->swaps.size(); goes_on() && !best_->swaps.empty();) {
      Point from = *best_;
      for (Swap& each : from.swaps) each.gain *= count > 1 ? random_.uniform(0.5, 1) : random_.unit();
      std::ranges::stable_sort(from.swaps, std::greater{}, &Swap::gain);
      for (const Swap& each : std::span(from.swaps).first(std::min(count, from.swaps.size())))
        from.input.values[each.slot][each.flat] = each.value;
      const std::optional<Point> next = visit(std::move(from.input));
      if (!next || next->margin >= from.margin) count = (count + 2) / 3;
    }
  }

  // A linear margin needs a stretch of 1, a quadratic one 2, and an exponential one far more.
  void by_newton() {
    double stretch = 1;
    while (goes_on() && newton_factor(*best_) > 0) {
      const Point from = *best_;
      const std::optional<Point> next = step_from(from, stretch * newton_factor(from), from.slope);
      if (!next || next->margin >= from.margin) {
        stretch = stretch > 2 ? std::max(stretch / 4, 1.0) : stretch / (stretch > 1 ? stretch : 4);
      } else if (dot(next->slope, from.slope) > 0) {
        stretch *= 2;
      }
    }
  }

  // This is Rprop: each element's step grows while its slope keeps its sign, and shrinks when that turns.
  void by_signs() {
    Point at = *best_;
    Values sizes(at.slope.size(), std::exp2(random_.uniform(-7, -2)));
    Values last(sizes.size(), 0);
    while (goes_on() && newton_factor(at) > 0) {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        const double sign = at.slope[i] > 0 ? 1 : (at.slope[i] < 0 ? -1 : 0);
        const double agreement = sign * last[i];
        sizes[i] = std::min(sizes[i] * (agreement > 0 ? 1.5 : (agreement < 0 ? 0.4 : 1)), 0.5);
        last[i] = agreement < 0 ? 0 : sign * sizes[i];
      }
      if (std::optional<Point> next = step_from(at, 1, last); next && newton_factor(*next) > 0) {
        at = std::move(*next);
      } else {
        for (double& each : sizes) each /= 4;
      }
    }
  }

  struct Bend {
    Values step;
    Values change;
  };

  // This is the two-loop recursion of L-BFGS.
  static Values curved_direction(const Point& at, const std::deque<Bend>& bends) {
    Values direction = at.slope;
    Values shares;
    for (auto bend = bends.rbegin(); bend != bends.rend(); ++bend) {
      shares.push_back(dot(bend->step, direction) / dot(bend->step, bend->change));
      add_multiple(direction, -shares.back(), bend->change);
    }
    const double scale = bends.empty() ? newton_factor(at)
                                       : dot(bends.back().step, bends.back().change) /
                                             dot(bends.back().change, bends.back().change);
    for (double& each : direction) each *= scale;
    for (const Bend& bend : bends) {
      add_multiple(direction, shares.back() - dot(bend.change, direction) / dot(bend.step, bend.change),
                   bend.step);
      shares.pop_back();
    }
    for (std::size_t i = 0; i < direction.size(); ++i) direction[i] = at.slope[i] == 0 ? 0 : direction[i];
    return direction;
  }

  void by_curvature() {
    std::deque<Bend> bends;
    double stretch = 1;
    while (goes_on() && newton_factor(*best_) > 0) {
      const Point from = *best_;
      const Values direction = curved_direction(from, bends);
      // No step crosses more than half of a range, since the slope says little of what lies there.
      const double longest =
          std::fabs(std::ranges::max(direction, {}, [](double x) { return std::fabs(x); }));
      stretch = std::min(stretch, 0.5 / longest);
      const std::optional<Point> next = step_from(from, stretch, direction);
      if (!next || next->margin > from.margin) {
        stretch /= 4;
        if (dot(direction, from.slope) <= 0) bends.clear();
        continue;
      }
      Bend bend{next->place, next->slope};
      add_multiple(bend.step, -1, from.place);
      add_multiple(bend.change, -1, from.slope);
      const bool is_convex = dot(bend.step, bend.change) > 0;
      stretch = is_convex ? 1 : 2 * stretch;
      if (is_convex) bends.push_back(std::move(bend));
      if (bends.size() > kRememberedSteps) bends.pop_front();
    }
  }

  // Near the boundary a step along the whole slope moves each element by less than one rounding. So single
  // elements take the step, or all move by a few roundings, or all move to a grid on which sums are exact.
  void finish() {
    idle_ = measures_ = 0;
    patience_ *= kFinishingPatiences;
    while (goes_on()) {
      Point from = *best_;
      settle(from.input);
      const std::size_t one = random_.next() % from.slope.size();
      // The whole slope and the grid have few outcomes, so they get few tries.
      const double few = idle_ < 8 ? 1 : 0.1;
      const std::int64_t kind = random_.weighted({from.slope[one] != 0 ? 2.0 : 0.0, few, 2, few});
      Values direction(from.slope.size(), 0);
      if (kind == 0) direction[one] = from.margin / from.slope[one] * random_.one_of({1.0, 1.0, 2.0});
      if (kind == 1)
        add_multiple(direction, newton_factor(from) * random_.one_of({1.0, 2.0, 4.0}), from.slope);
      const double grid = std::exp2(static_cast<double>(-random_.between(kind == 2 ? 20 : 3, 23)));
      const double share = random_.one_of({0.0, 0.1, 1.0});
      for (std::size_t i = 0; i < direction.size() && kind == 2; ++i) {
        if (i == one || random_.chance(share)) direction[i] = from.place[i] * grid * random_.uniform(-2, 2);
      }
      for (std::size_t i = 0; i < from.input.values.size() && kind == 3; ++i) {
        const double unit = grid * std::exp2(std::ceil(std::log2(from.input.form->slots[i].width() + 1e-30)));
        for (double& value : from.input.values[i]) value = std::nearbyint(value / unit) * unit;
      }
      step_from(from, 1, direction);
    }
  }

  int patience_;
  const Measure& measure_;
  Random& random_;
  std::optional<Point> best_;
  double last_progress_ = 0;
  int idle_ = 0;
  int measures_ = 0;
  bool has_ended_ = false;
};

}  // namespace

Descent descend(Input start, Method method, int patience, const Measure& measure, Random& random) {
  return Descender(patience, measure, random).run(std::move(start), method);
}

}  // namespace ulpfuzz::model
