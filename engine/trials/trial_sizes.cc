#include "engine/trials/trial_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"

namespace ulpfuzz::trials {
namespace {

// A problem's size is halved, which keeps its divisors, and never to under this.
constexpr std::int64_t kLeastHalved = 8;
// A size with no end of its own grows to this, past the longest block of most kernels.
constexpr std::int64_t kLongestFree = 4096;
// Sizes that the user has fixed are tried up to this cost.
constexpr std::int64_t kMostCost = std::int64_t{1} << 27;
// A problem's own sizes are worth this many times the cost of others.
constexpr std::int64_t kOwnSizesWorth = 4;

}  // namespace

std::int64_t Ladder::Axis::held(std::int64_t value) const {
  return std::clamp((value + range.step - 1) / range.step * range.step, range.least(), range.most());
}

Ladder::Ladder(const Subject& subject, TrialWorker& worker, std::int64_t limit)
    : subject_(subject), worker_(worker), limit_(limit) {
  add_axes();
  Sizes least;
  for (const Axis& axis : axes_) least[axis.name] = axis.values.front();
  for (const std::optional<DType> dtype : subject.dtypes) {
    dtype_ = dtype;
    climb(least);
    if (!rungs_.empty()) break;
  }
  if (rungs_.empty() && !first_error_.empty())
    throw UserError(fmt::format("the reference {} {}; give {} that it takes", subject.reference.api(),
                                first_error_, subject.is_problem() ? "it inputs" : "--args and --size"));
  if (rungs_.empty() || !subject.is_problem()) return;
  Sizes own;
  for (const Axis& axis : axes_) own[axis.name] = axis.held(axis.own);
  // The last rung is near the limit unless the problem is small.
  if (std::ranges::all_of(
          axes_, [&](const Axis& each) { return own[each.name] <= 4 * rungs_.back().sizes[each.name]; }))
    own_ = measure(own, kOwnSizesWorth * limit).scale;
}

void Ladder::add_axes() {
  for (const auto& [name, range] :
       subject_.arguments ? subject_.arguments->sizes : std::map<std::string, SizeRange>{})
    axes_.push_back({name, 0, range});
  std::vector<std::string> names;
  for (const OwnSize& each : worker_.facts().sizes) {
    axes_.push_back({each.name(), each.value});
    std::ranges::copy(each.names, std::back_inserter(names));
  }
  for (const std::string& text : subject_.size_ranges) {
    const auto [name, range] = parse_size_range(text, names);
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (std::ranges::count(worker_.facts().sizes[i].names, name) > 0) axes_[i].range = range;
    }
  }
  for (Axis& axis : axes_) {
    std::int64_t value =
        axis.own > 0 ? axis.own : std::min(axis.range.most(), std::max(kLongestFree, axis.range.least()));
    for (const std::int64_t least = axis.own > 0 ? kLeastHalved : 2; axis.values.empty() || value >= least;
         value /= 2)
      axis.values.insert(axis.values.begin(), axis.held(value));
    axis.values.erase(std::unique(axis.values.begin(), axis.values.end()), axis.values.end());
  }
}

Measurement Ladder::measure(const Sizes& sizes, std::int64_t limit) {
  Measurement made = worker_.measure(sizes, dtype_, limit);
  if (first_error_.empty() && !made.error.empty())
    first_error_ = fmt::format("{}{}", made.error, sizes.empty() ? "" : ", at " + text_of({sizes}));
  return made;
}

// A number that changes no cost is no size, and keeps its value. So does a small one that a layer is made
// with, such as a stride.
void Ladder::classify(const Scale& least) {
  for (Axis& axis : axes_) {
    Sizes doubled = least.sizes;
    doubled[axis.name] *= 2;
    const Measurement made = worker_.measure(doubled, dtype_, std::max(limit_, 8 * least.cost));
    const bool is_idle = made.scale && made.scale->cost == least.cost;
    const bool is_free = made.scale && !is_idle && made.scale->options == least.options;
    if (is_idle || (!is_free && axis.own < 2 * kLeastHalved)) {
      const std::int64_t fixed = axis.held(axis.own);
      axis.range = {fixed, fixed};
      axis.values = {fixed};
    }
  }
}

// Each step doubles one size. The sizes take turns so that each has come the same share of its way, by its
// logarithm, which keeps their order and so the width of a group or a head.
void Ladder::climb(Sizes sizes) {
  bool is_classified = !subject_.is_problem();
  bool is_extended = !subject_.is_problem();
  while (true) {
    const Measurement made = measure(sizes, rungs_.empty() ? kMostCost : limit_);
    if (!made.scale && made.error.empty()) return;
    if (made.scale && !std::exchange(is_classified, true)) {
      classify(*made.scale);
      for (const Axis& axis : axes_) sizes[axis.name] = std::max(sizes[axis.name], axis.values.front());
      continue;
    }
    if (made.scale) rungs_.push_back(*made.scale);
    const auto share_of = [&](const Axis& axis) {
      const auto next = std::ranges::upper_bound(axis.values, sizes[axis.name]);
      return next == axis.values.end()
                 ? 2.0
                 : static_cast<double>(next - axis.values.begin()) / static_cast<double>(axis.values.size());
    };
    const auto is_at_end = [&](const Axis& axis) { return share_of(axis) > 1; };
    // A problem that fits is tried at larger sizes too.
    if (!rungs_.empty() && std::ranges::all_of(axes_, is_at_end) && !std::exchange(is_extended, true)) {
      for (Axis& axis : axes_) {
        while (2 * axis.values.back() <= std::min(kLongestFree, axis.range.most()))
          axis.values.push_back(axis.held(2 * axis.values.back()));
      }
    }
    if (std::ranges::all_of(axes_, is_at_end)) return;
    const Axis& next = *std::ranges::min_element(axes_, {}, share_of);
    sizes[next.name] = *std::ranges::upper_bound(next.values, sizes[next.name]);
  }
}

const Scale& Ladder::within(std::int64_t cost) const {
  const auto past =
      std::find_if(rungs_.begin() + 1, rungs_.end(), [&](const Scale& each) { return each.cost > cost; });
  return *(past - 1);
}

Scale Ladder::ragged(const Scale& scale, Random& random) {
  Sizes wanted = scale.sizes;
  std::set<std::int64_t> taken;
  for (const Axis& axis : axes_) {
    const std::int64_t steps = wanted[axis.name] / axis.range.step;
    std::int64_t& value = wanted[axis.name];
    std::int64_t more = (steps + random.between(0, 1 + steps / 8)) | 1;
    while (!taken.insert(more * axis.range.step).second) more += 2;
    value = axis.held((more * axis.range.step <= axis.range.most() ? more : steps - 1) * axis.range.step);
  }
  const std::int64_t limit = 8 * scale.cost;
  if (const Measurement all = measure(wanted, limit); all.scale) return *all.scale;
  Scale made = scale;
  for (const auto& [name, value] : wanted) {
    Sizes changed = made.sizes;
    if (std::exchange(changed[name], value) != value) made = measure(changed, limit).scale.value_or(made);
  }
  return made;
}

Scale Ladder::tiny(Random& random) {
  Sizes sizes;
  for (const Axis& axis : axes_) sizes[axis.name] = axis.held(random.one_of({1, 1, 2, 3, 4}));
  return measure(sizes, limit_).scale.value_or(rungs_.front());
}

std::vector<Scale> Ladder::each_long(std::int64_t cost) {
  std::vector<Scale> scales;
  for (const Axis& axis : axes_) {
    std::optional<Scale> longest;
    Sizes sizes = rungs_.front().sizes;
    for (const std::int64_t value : axis.values) {
      if (value <= rungs_.back().sizes[axis.name]) continue;
      sizes[axis.name] = value;
      const Measurement made = measure(sizes, cost);
      if (!made.scale) break;
      longest = made.scale;
    }
    if (!longest) continue;
    // One element past a power of two starts another block.
    longest->sizes[axis.name] = axis.held(longest->sizes[axis.name] + (axis.own > 0 ? 0 : 1));
    scales.push_back(axis.own > 0 ? *longest
                                  : measure(longest->sizes, 2 * cost).scale.value_or(rungs_.front()));
  }
  return scales;
}

std::string Ladder::changes_in(const Scale& scale) const {
  std::vector<std::string> changes;
  for (const Axis& axis : axes_) {
    if (axis.own > 0 && scale.sizes.at(axis.name) != axis.own)
      changes.push_back(fmt::format("{} = {} for {}", axis.name, scale.sizes.at(axis.name), axis.own));
  }
  return one_line(fmt::format("{}", fmt::join(changes, ", ")), 400);
}

std::string Ladder::text_of(const Scale& scale) const {
  if (subject_.is_problem()) return changes_in(scale).empty() ? "the problem's own sizes" : changes_in(scale);
  std::vector<std::string> sizes;
  for (const auto& [name, value] : scale.sizes) sizes.push_back(fmt::format("{} = {}", name, value));
  return sizes.empty() ? "the given sizes" : fmt::format("{}", fmt::join(sizes, ", "));
}

}  // namespace ulpfuzz::trials
