// The passes over the values in tensors and scalars.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "engine/triage/shrinker.h"

namespace ulpfuzz {
namespace {

// More distinct values than this are not worth simplifying one by one.
constexpr std::size_t kMostDistinct = 12;
constexpr int kAllDigits = 19;

SharedTensor constant(DType dtype, Number value) {
  return std::make_shared<const Tensor>(filled(dtype, {}, value));
}

std::vector<Number> distinct_values(const Tensor& tensor) {
  std::vector<Number> values;
  for (std::int64_t i = 0;
       i < (is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count()); ++i) {
    const Number value = tensor.at(i);
    if (std::ranges::none_of(values, [&](Number seen) { return identical(seen, value); }))
      values.push_back(value);
    if (values.size() > kMostDistinct) break;
  }
  return values;
}

Extended with_digits(Extended value, int digits) {
  return std::strtold(fmt::format("{:.{}e}", value, digits - 1).c_str(), nullptr);
}

// Moves one real number to 0, to 1, to fewer digits and then nearer to 1.
class NumberShrinker {
 public:
  NumberShrinker(Extended value, DType dtype, std::function<bool(Extended)> attempt)
      : value_(value), dtype_(dtype), attempt_(std::move(attempt)) {}

  void run() {
    for (const Extended simple : {0.0L, 1.0L, -1.0L}) {
      if (identical({value_}, {simple}) || adopt(simple)) return;
    }
    if (value_ < 0) adopt(-value_);
    if (!std::isfinite(value_) || value_ == 0) return;
    drop_digits();
    approach_one();
    drop_digits();
  }

 private:
  bool adopt(Extended value) {
    value = convert(dtype_, {value}).re;
    if (identical({value}, {value_}) || !attempt_(value)) return false;
    value_ = value;
    return true;
  }

  [[nodiscard]] int digits() const {
    int count = 1;
    while (count < kAllDigits && convert(dtype_, {with_digits(value_, count)}).re != value_) ++count;
    return count;
  }

  void drop_digits() {
    for (int count = 1, all = digits(); count < all; ++count) {
      const Extended unit = std::pow(10.0L, std::floor(std::log10(std::fabs(value_))) + 1 - count);
      const Extended nearest = with_digits(value_, count);
      const Extended other = with_digits(nearest + (nearest < value_ ? unit : -unit), count);
      if (adopt(nearest) || (other != 0 && adopt(other))) return;
    }
  }

  void approach_one() {
    constexpr int kBisections = 12;
    const int count = digits();
    Extended passes = 1;
    for (int i = 0; i < kBisections; ++i) {
      const Extended middle = convert(dtype_, {with_digits(std::sqrt(passes * std::fabs(value_)), count)}).re;
      if (middle == passes || middle == std::fabs(value_) || middle == 0) return;
      if (!adopt(std::copysign(middle, value_))) passes = middle;
    }
  }

  Extended value_;
  DType dtype_;
  std::function<bool(Extended)> attempt_;
};

class DataShrinker {
 public:
  DataShrinker(Shrinker& shrinker, std::string name) : shrinker_(shrinker), name_(std::move(name)) {}

  void run() {
    if (!shrinker_.choices().data.contains(name_) || data()->count() == 0) return;
    if (!is_uniform(*data())) make_uniform();
    if (!is_uniform(*data())) make_periodic();
    for (const Extended filler : {0.0L, 1.0L}) {
      if (!is_uniform(*data()) && (filler == 0 || distinct_values(*data()).size() > kMostDistinct))
        clear_blocks({filler});
    }
    const std::vector<Number> values = distinct_values(*data());
    for (const Number value : values) {
      if (values.size() <= kMostDistinct) simplify(value);
    }
  }

 private:
  [[nodiscard]] SharedTensor data() const { return shrinker_.choices().data.at(name_); }

  bool attempt(SharedTensor literal) {
    Choices edited = shrinker_.choices();
    edited.data[name_] = std::move(literal);
    return shrinker_.attempt(edited);
  }

  void make_uniform() {
    constexpr std::size_t kTried = 6;
    std::vector<Number> values = distinct_values(*data());
    std::stable_sort(values.begin(), values.end(),
                     [](Number a, Number b) { return is_finite(b) && !(magnitude(a) <= magnitude(b)); });
    values.insert(values.begin(), {Number{0}, Number{1}});
    values.resize(std::min(values.size(), kTried));
    for (const Number value : values) {
      if (attempt(constant(data()->dtype, value))) return;
    }
  }

  void make_periodic() {
    for (std::int64_t period = 2;
         period <= 64 && 4 * period < data()->count() && !repeats_every(*data(), period); period *= 2) {
      auto tiled = std::make_shared<Tensor>(*data());
      const std::size_t shift = period * size_of(tiled->dtype);
      for (std::size_t i = shift; i < tiled->bytes.size(); ++i) tiled->bytes[i] = tiled->bytes[i - shift];
      if (attempt(tiled)) return;
    }
  }

  // Overwrites halves, then quarters, and so on, until many blocks in a row have been needed.
  void clear_blocks(Number filler) {
    constexpr int kMostNeeded = 24;
    const std::int64_t count = data()->count();
    for (std::int64_t block = (count + 1) / 2;; block = (block + 1) / 2) {
      int needed = 0;
      for (std::int64_t start = 0; start < count; start += block) {
        const SharedTensor now = data();
        const std::int64_t length = std::min(block, count - start);
        const Tensor cleared = filled(now->dtype, {length}, filler);
        if (std::equal(cleared.bytes.begin(), cleared.bytes.end(), now->address(start))) continue;
        auto edited = std::make_shared<Tensor>(*now);
        std::ranges::copy(cleared.bytes, edited->bytes.data() + start * size_of(now->dtype));
        if (!attempt(edited) && ++needed > kMostNeeded) return;
      }
      if (block == 1) return;
    }
  }

  // Changes every element that holds the value, since equal elements may matter.
  void simplify(Number value) {
    const auto replace_part = [&](Extended Number::*part) {
      return [&, part](Extended replacement) {
        Number next = value;
        next.*part = replacement;
        const SharedTensor now = data();
        auto edited = std::make_shared<Tensor>(is_uniform(*now) ? filled(now->dtype, {}, value) : *now);
        for (std::int64_t i = 0; i < edited->count(); ++i) {
          if (identical(edited->at(i), value)) edited->set(i, next);
        }
        if (!attempt(edited)) return false;
        value = next;
        return true;
      };
    };
    const DType dtype = real_dtype(data()->dtype);
    if (dtype != data()->dtype) NumberShrinker(value.im, dtype, replace_part(&Number::im)).run();
    NumberShrinker(value.re, dtype, replace_part(&Number::re)).run();
  }

  Shrinker& shrinker_;
  std::string name_;
};

}  // namespace

void spread_focus(Shrinker& shrinker) {
  Choices edited = shrinker.choices();
  for (auto& [name, literal] : edited.data) {
    if (literal->count() > 1)
      literal = constant(literal->dtype, literal->at(wrapped_position(shrinker.focus(), literal->shape)));
  }
  shrinker.attempt(edited);
}

void shrink_data(Shrinker& shrinker) {
  const Choices start = shrinker.choices();
  for (const auto& [name, literal] : start.data) DataShrinker(shrinker, name).run();
}

}  // namespace ulpfuzz
