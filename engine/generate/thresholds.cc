#include "engine/generate/thresholds.h"

#include <cmath>
#include <numeric>

namespace ulpfuzz {
namespace {

using Role = Choice::Role;

// Fresh cases draw every size up to this.
constexpr std::int64_t kLargestDenseSize = 72;
// Fresh cases and neighbours draw every value of an option with no more values than this.
constexpr std::int64_t kMostSweptValues = 10;
// The products of the subsets of this many sizes are tried.
constexpr std::size_t kMostFactors = 8;
// A size of 1 matches almost any operand, so one comparison could otherwise give dozens of cases.
constexpr std::size_t kMostCrossings = 8;

struct Size {
  const std::string* name;
  Choice choice;

  [[nodiscard]] bool admits(std::int64_t value) const {
    return value >= std::max<std::int64_t>(choice.range.low, 1) && value <= choice.range.high;
  }
};

// The divisor of `number` that is nearest to its square root from below.
std::int64_t middle_divisor(std::int64_t number) {
  auto divisor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(number)));
  while (number % divisor != 0) --divisor;
  return divisor;
}

class Matcher {
 public:
  explicit Matcher(const Case& drawn) : drawn_(drawn) {
    for (const auto& [name, choice] : drawn.choices.values) {
      if (choice.role == Role::kSize && choice.value > 0) sizes_.push_back({&name, choice});
    }
    // The larger a size is, the less likely it is to match by chance.
    std::ranges::stable_sort(sizes_, std::greater{}, [](const Size& each) { return each.choice.value; });
    sizes_.resize(std::min(sizes_.size(), kMostFactors));
  }

  void match(double seen, double threshold, bool is_real) {
    if (std::isnan(threshold)) return;
    match_scalars(seen, threshold, is_real);
    if (is_real) return;
    const auto from = static_cast<std::int64_t>(seen);
    const auto to = static_cast<std::int64_t>(threshold);
    match_options(from, to);
    match_products(from, to);
    // The code may count bytes.
    const auto bytes = static_cast<std::int64_t>(size_of(drawn_.dtype()));
    if (bytes > 1 && from % bytes == 0 && to % bytes == 0) match_products(from / bytes, to / bytes);
    // A compiler tests for a range by subtracting its start and comparing without a sign.
    if (from >= -kLargestDenseSize || to < 0) return;
    enter_range(-from);
    enter_range((bytes - 1 - from) / bytes);
  }

  std::vector<Crossing> take() { return std::move(found_); }

 private:
  void add(Crossing crossing) {
    if (found_.size() < kMostCrossings && std::ranges::count(found_, crossing) == 0)
      found_.push_back(std::move(crossing));
  }

  // Sets the first of the factors, and keeps the others.
  void add_size(const std::vector<Size>& factors, std::int64_t value) {
    const Size& size = factors.front();
    if (!size.admits(value) || value == size.choice.value || value > kLongestLong) return;
    Crossing crossing{{{*size.name, value}}};
    for (const Size& each : factors) {
      if (each.choice.value > 1) crossing.values.emplace(*each.name, each.choice.value);
    }
    add(std::move(crossing));
  }

  // Raises the number of elements, or one size, by at least `distance`.
  void enter_range(std::int64_t distance) {
    if (sizes_.empty()) return;
    double rest = 1;
    for (const Size& size : std::span(sizes_).subspan(1)) rest *= static_cast<double>(size.choice.value);
    add_size(sizes_,
             sizes_.front().choice.value + std::llround(std::ceil(static_cast<double>(distance) / rest)));
    for (const Size& size : std::span(sizes_).first(std::min<std::size_t>(sizes_.size(), 3)))
      add_size({size}, size.choice.value + distance);
  }

  void match_scalars(double seen, double threshold, bool is_real) {
    for (const auto& [name, literal] : drawn_.choices.data) {
      if (std::ranges::count(drawn_.inputs, name, &Input::name) > 0 || literal->count() != 1) continue;
      const auto value = static_cast<double>(literal->at(0).re);
      const bool is_same = value == seen || (is_real && static_cast<float>(value) == seen) ||
                           (std::isnan(value) && std::isnan(seen));
      if (!is_same || is_real != is_inexact(literal->dtype)) continue;
      // This step is wide enough to survive a rounding to float32.
      const double step = is_real ? std::max(std::fabs(threshold), 0x1p-100) * 0x1p-20 : 1;
      add({{}, {{name, threshold}}});
      add({{}, {{name, threshold + (seen < threshold ? step : -step)}}});
    }
  }

  void match_options(std::int64_t from, std::int64_t to) {
    for (const auto& [name, choice] : drawn_.choices.values) {
      if (choice.role != Role::kOption || choice.value != from ||
          choice.range.high - choice.range.low < kMostSweptValues)
        continue;
      for (const std::int64_t value : {to, to + (from < to ? 1 : -1)}) {
        if (value >= choice.range.low && value <= choice.range.high) add({{{name, value}}});
      }
    }
  }

  // A stride and a count of elements are both products of sizes. Smaller subsets come first.
  void match_products(std::int64_t from, std::int64_t to) {
    if (from <= 0 || to <= kLargestDenseSize || to > kLongestLong) return;
    for (int count = 1; count <= std::ssize(sizes_); ++count) {
      for (unsigned subset = 1; subset < 1U << sizes_.size() && found_.size() < kMostCrossings; ++subset) {
        if (std::popcount(subset) != count) continue;
        std::vector<Size> factors;
        double product = 1;
        for (std::size_t i = 0; i < sizes_.size(); ++i) {
          if (((subset >> i) & 1U) != 0)
            product *= static_cast<double>(factors.emplace_back(sizes_[i]).choice.value);
        }
        // A further factor of 1 says nothing new, except that the threshold may be a product of two.
        if (product == static_cast<double>(from) && (count <= 2 || factors.back().choice.value > 1))
          cross_product(factors, from, to);
      }
    }
  }

  void cross_product(const std::vector<Size>& factors, std::int64_t from, std::int64_t to) {
    const Size& first = factors.front();
    const std::int64_t rest = from / first.choice.value;
    if (to % rest == 0) add_size(factors, to / rest);
    if (const std::int64_t divisor = middle_divisor(to); factors.size() > 1) {
      Crossing exact;
      for (const Size& size : factors) exact.values[*size.name] = 1;
      exact.values[*first.name] = to / divisor;
      exact.values[*factors[1].name] = divisor;
      if (first.admits(to / divisor) && factors[1].admits(divisor)) add(std::move(exact));
    }
    add_size(factors, from < to ? to / rest + 1 : (to - 1) / rest);
  }

  const Case& drawn_;
  std::vector<Size> sizes_;
  std::vector<Crossing> found_;
};

}  // namespace

std::vector<Crossing> crossings_of(const Case& drawn, const Compared& compared) {
  Matcher matcher(drawn);
  matcher.match(compared.left, compared.right, compared.is_real);
  matcher.match(compared.right, compared.left, compared.is_real);
  return matcher.take();
}

Choices crossed(const Structure& structure, const Crossing& crossing) {
  Choices choices = structure.choices;
  for (const auto& [name, value] : crossing.scalars) {
    SharedTensor& literal = choices.data.at(name);
    literal = std::make_shared<const Tensor>(filled(literal->dtype, {}, {value}));
  }
  std::set<std::string> pinned;
  for (const auto& [name, value] : crossing.values) {
    choices.values[name].value = value;
    if (choices.values[name].role == Role::kSize) pinned.insert(name);
  }
  if (pinned.empty()) return choices;
  // A long size may have met another threshold, which a nested test needs too.
  double elements = 1;
  std::set<std::string> kept = pinned;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role != Role::kSize || (choice.value <= kLargestDenseSize && !pinned.contains(name))) continue;
    kept.insert(name);
    elements *= static_cast<double>(choice.value);
  }
  lower_other_sizes(choices, elements <= 2 * kLargestUnrepeated ? kept : pinned);
  return choices;
}

}  // namespace ulpfuzz
