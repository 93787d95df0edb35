#include "oracles/nearness.h"

#include <algorithm>

#include "tolerance/format.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

Closeness closeness(Number observed, Number expected, Extended scale, DType dtype) {
  if (!is_finite(observed) || !is_finite(expected)) {
    const bool are_nan = std::isnan(magnitude(observed)) && std::isnan(magnitude(expected));
    return are_nan || identical(observed, expected) ? Closeness::kNear : Closeness::kGross;
  }
  const Extended apart = magnitude({observed.re - expected.re, observed.im - expected.im});
  const Extended size = std::max(magnitude(expected), scale);
  if (apart == 0) return Closeness::kNear;
  if (is_inexact(dtype)) {
    const Format& format = format_of(dtype);
    // Below the smallest normal number a format has no digits to agree in.
    if (apart <= std::max(std::cbrt(4 * format.unit_roundoff * format.unit_roundoff) * size,
                          2 * format.min_subnormal) ||
        std::max(size, magnitude(observed)) <= 2 * format_of(Profile{}.accumulator_of(dtype)).min_normal)
      return Closeness::kNear;
  }
  return apart > kGrossShare * size ? Closeness::kGross : Closeness::kApart;
}

bool are_near(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    if (x.dtype != y.dtype || x.shape != y.shape) return false;
    const Extended scale = quantile_of(y, kScaleShare);
    for (std::int64_t i = x == y ? x.count() : 0; i < x.count(); ++i) {
      if (closeness(x.at(i), y.at(i), scale, x.dtype) != Closeness::kNear) return false;
    }
    return true;
  });
}

Extended quantile_of(std::vector<Extended> sizes, double share, DType dtype) {
  const Format& format = format_of(is_inexact(dtype) ? Profile{}.accumulator_of(dtype) : DType::kFloat64);
  const Extended largest = is_inexact(dtype) ? format_of(dtype).max / 2 : kInfinity;
  std::erase_if(sizes,
                [&](Extended each) { return !(each > 0 && each < largest && is_ordinary(format, each)); });
  if (sizes.empty()) return 0;
  const auto place =
      sizes.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(sizes.size() - 1));
  std::ranges::nth_element(sizes, place);
  return *place;
}

Extended quantile_of(const Tensor& tensor, double share) {
  std::vector<Extended> sizes;
  // An odd step visits every column of a matrix whose width is a power of two.
  for (std::int64_t i = 0; i < tensor.count(); i += tensor.count() / kMostSized | 1)
    sizes.push_back(magnitude(tensor.at(i)));
  return quantile_of(std::move(sizes), share, tensor.dtype);
}

}  // namespace ulpfuzz
