#include "engine/trace/size_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/generate/generator.h"

#include "engine/generate/generator.h"

namespace ulpfuzz {
namespace {

// The steps differ from each other and from products of two, so a number seldom fits two rules.
constexpr std::array<std::int64_t, 8> kBaseSteps = {5, 3, 7, 2, 4, 9, 11, 13};
// This exceeds the block sizes at which a reference might change its method.
constexpr std::int64_t kLongTraced = 1109;
constexpr std::int64_t kLargestDivisor = 256;

// Several numbers, one at each of the sizes.
using Series = std::vector<double>;

bool follows(const Series& values, const Series& base, const auto& rule) {
  return std::ranges::equal(values, base, [&](double value, double at) {
    return std::fabs(rule(at) - value) <= 0x1p-50 * std::fabs(value);
  });
}

std::string plus(const std::string& text, double offset) {
  return offset == 0 ? text
                     : fmt::format("{} {} {}", text, offset < 0 ? '-' : '+', std::llround(std::fabs(offset)));
}

std::optional<std::string> integer_rule(const Series& values, const Series& base, const std::string& text) {
  const auto other =
      std::ranges::find_if(base, [&](double each) { return each != base.front(); }) - base.begin();
  if (other == std::ssize(base)) return std::nullopt;
  const double slope = std::round((values[other] - values.front()) / (base[other] - base.front()));
  const double offset = values.front() - slope * base.front();
  if (follows(values, base, [&](double at) { return slope * at + offset; }))
    return plus(fmt::format("{} * {}", std::llround(slope), text), offset);
  for (std::int64_t divisor = 2; divisor <= kLargestDivisor; ++divisor) {
    for (const std::int64_t lift : {std::int64_t{0}, divisor - 1}) {
      const auto rule = [&](double at) {
        const std::int64_t quotient = (std::llround(at) + lift) / divisor;
        return static_cast<double>(quotient);
      };
      if (follows(values, base, rule)) return fmt::format("({} + {}) // {}", text, lift, divisor);
    }
  }
  return std::nullopt;
}

std::optional<std::string> float_rule(const Series& values, const Series& base, const std::string& text) {
  for (const double exponent : {1.0, -1.0, 0.5, -0.5}) {
    for (const double offset : {0.0, -1.0, 1.0}) {
      const double rough = values.front() / std::pow(base.front() + offset, exponent);
      // The factor that the user wrote is most likely a short one.
      for (const double factor : {std::strtod(fmt::format("{:.13g}", rough).c_str(), nullptr), rough}) {
        if (std::isfinite(factor) &&
            follows(values, base, [&](double at) { return factor * std::pow(at + offset, exponent); }))
          return fmt::format("times_power({}, {}, {})", value_text({factor}), plus(text, offset), exponent);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> number_rule(const Series& values, std::span<const Sizes> sizes, bool is_integer) {
  std::vector<std::string> names;
  for (const auto& [name, size] : sizes.front()) names.push_back(name);
  for (const bool is_sum : {false, true}) {
    for (unsigned set = 1; set < 1U << names.size(); ++set) {
      std::vector<std::string> chosen;
      Series base(sizes.size(), is_sum ? 0 : 1);
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (((set >> i) & 1U) == 0) continue;
        chosen.push_back(names[i]);
        for (std::size_t at = 0; at < sizes.size(); ++at) {
          const auto size = static_cast<double>(sizes[at].at(names[i]));
          base[at] = is_sum ? base[at] + size : base[at] * size;
        }
      }
      const std::string text = fmt::format("({})", fmt::join(chosen, is_sum ? " + " : " * "));
      if (auto rule = (is_integer ? integer_rule : float_rule)(values, base, text)) return rule;
    }
  }
  return std::nullopt;
}

std::optional<std::string> list_rule(const Value::List& lists, std::span<const Sizes> sizes) {
  const std::size_t count = lists.front().as<Value::List>().size();
  if (std::ranges::any_of(lists, [&](const Value& each) { return each.as<Value::List>().size() != count; }))
    return std::nullopt;
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < count; ++i) {
    Value::List items;
    for (const Value& each : lists) items.push_back(each.as<Value::List>()[i]);
    const std::optional<std::string> text = fitted_text(items, sizes);
    if (!text) return std::nullopt;
    texts.push_back(*text);
  }
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace

std::vector<Sizes> sizes_to_trace(const ArgumentList& list) {
  const auto moved = [&](const std::string& name, std::int64_t steps) {
    const SizeRange& range = list.sizes.at(name);
    return std::min(range.least() + steps * range.step, range.most());
  };
  Sizes base;
  Sizes changed;
  for (const auto& [name, range] : list.sizes) {
    const std::int64_t steps = kBaseSteps.at(base.size());
    base[name] = moved(name, steps - 1);
    changed[name] = moved(name, steps + 2);
  }
  if (list.most_elements(base) > kLongestLong) base = list.least_sizes();
  std::vector<Sizes> all = {base};
  const auto add = [&](const Sizes& sizes) {
    if (std::ranges::count(all, sizes) == 0 &&
        list.most_elements(sizes) <= std::max(kLongestLong, 8 * list.most_elements(base)))
      all.push_back(sizes);
  };
  for (const auto& [name, range] : list.sizes) {
    for (const std::int64_t size : {base[name] == range.most() ? range.least() : base[name] + range.step,
                                    moved(name, kLongTraced / range.step)}) {
      Sizes one = base;
      one[name] = size;
      add(one);
    }
  }
  add(changed);
  return all;
}

std::optional<std::string> fitted_text(const Value::List& values, std::span<const Sizes> sizes) {
  const Value& first = values.front();
  if (std::ranges::any_of(values, [&](const Value& each) { return each.held.index() != first.held.index(); }))
    return std::nullopt;
  if (first.is<Value::List>()) return list_rule(values, sizes);
  if (first.is<double>() && std::isnan(first.as<double>())) return "(inf - inf)";
  if (std::ranges::count(values, first) == std::ssize(values)) return value_text(first);
  if (!first.is<std::int64_t>() && !first.is<double>()) return std::nullopt;
  Series numbers;
  for (const Value& each : values) numbers.push_back(static_cast<double>(each.number()));
  return number_rule(numbers, sizes, first.is<std::int64_t>());
}

}  // namespace ulpfuzz
