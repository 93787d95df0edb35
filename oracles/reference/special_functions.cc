#include "oracles/reference/special_functions.h"

#include <boost/math/special_functions/airy.hpp>
#include <boost/math/special_functions/bernoulli.hpp>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/expint.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

namespace policies = boost::math::policies;
// A series that needs more terms has arguments whose result no library gets near.
using Patient = policies::policy<policies::overflow_error<policies::ignore_error>,
                                 policies::max_series_iterations<100'000>>;

constexpr Extended kNotANumber = std::numeric_limits<Extended>::quiet_NaN();

// From 40 on, the asymptotic series' smallest term is about exp(-80).
Extended scaled_bessel_k(int order, Extended x) {
  if (x <= 0) return x == 0 ? kInfinity : kNotANumber;
  if (x < 40) return boost::math::cyl_bessel_k(order, x, Patient{}) * std::exp(x);
  Extended sum = 1;
  Extended term = 1;
  for (int k = 1; k < 30; ++k) {
    term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    sum += term;
  }
  return sum * std::sqrt(std::numbers::pi_v<Extended> / (2 * x));
}

Extended airy_ai(Extended x) {
  // The phase is 2/3 |x|^1.5, so far out a long double no longer holds it.
  if (x < -1e6L) throw std::domain_error("the phase of an Airy function is lost");
  // Boost drops the linear term near zero. The next term here is under 1e-30.
  if (std::fabs(x) < 1e-5L) {
    const Extended cube = x * x * x;
    return 0.355028053887817239260L * (1 + cube / 6) - 0.258819403792806798405L * x * (1 + cube / 12);
  }
  return x > 1000 ? 0 : boost::math::airy_ai(x, Patient{});
}

Extended exponential_integral(Extended x) {
  if (x == 0) return -kInfinity;
  if (std::fabs(x) > 12'000) return x > 0 ? kInfinity : 0;
  return boost::math::expint(x, Patient{});
}

// The share of the gamma function below x, or with `is_upper` above it.
Extended gamma_share(Extended a, Extended x, bool is_upper) {
  if (a < 0 || x < 0 || (a == 0 && x == 0) || (std::isinf(a) && std::isinf(x))) return kNotANumber;
  if (x == 0 || std::isinf(a)) return is_upper ? 1 : 0;
  if (a == 0 || std::isinf(x)) return is_upper ? 0 : 1;
  return is_upper ? boost::math::gamma_q(a, x, Patient{}) : boost::math::gamma_p(a, x, Patient{});
}

// Euler and Maclaurin's sum. Once q exceeds the order by 30, each of its terms is under 1/39 of the one
// before.
Extended hurwitz_zeta(Extended order, Extended q) {
  if (order <= 1) return order == 1 ? kInfinity : kNotANumber;
  if (q <= 0 && q == std::floor(q)) return kInfinity;
  if (q < 0 && order != std::floor(order)) return kNotANumber;
  if (std::isinf(q)) return 0;
  // Below zero, the terms of an odd order cancel in pairs.
  if (q < -1000 || (q < 0 && std::fmod(order, 2) != 0))
    throw std::domain_error("the sum of a zeta function is too long, or cancels");
  Extended sum = 0;
  int taken = 0;
  for (; q + taken < order + 30; ++taken) {
    const Extended term = std::pow(q + taken, -order);
    sum += term;
    // The rest is under the integral of the terms from here on.
    if (q + taken > 0 && term * (q + taken) / (order - 1) <= sum * 0x1p-70L) return sum;
    if (std::isinf(sum)) return sum;
  }
  const Extended w = q + taken;
  Extended tail = w / (order - 1) + 0.5L;
  Extended factor = order / (2 * w);
  for (int k = 1; k <= 16; ++k) {
    tail += boost::math::bernoulli_b2n<Extended>(k) * factor;
    factor *= (order + 2 * k - 1) / w * ((order + 2 * k) / w) / ((2 * k + 1) * (2 * k + 2));
  }
  return sum + std::pow(w, -order) * tail;
}

}  // namespace

Extended special_function(Primitive function, Extended x) {
  using enum Primitive;
  if (function == kY0 || function == kY1) return function == kY0 ? ::y0l(x) : ::y1l(x);
  if (function == kK0e || function == kK1e) return scaled_bessel_k(function == kK0e ? 0 : 1, x);
  return function == kAiryAi ? airy_ai(x) : exponential_integral(x);
}

Extended special_function(Primitive function, Extended a, Extended x) {
  if (std::isnan(a) || std::isnan(x)) return kNotANumber;
  return function == Primitive::kZeta ? hurwitz_zeta(a, x)
                                      : gamma_share(a, x, function == Primitive::kGammaincc);
}

Extended incomplete_beta(Extended a, Extended b, Extended x) {
  if (!(a >= 0 && b >= 0 && x >= 0 && x <= 1)) return kNotANumber;
  if (a == 0 || b == 0 || std::isinf(a) || std::isinf(b))
    throw std::domain_error("libraries take different limits of the incomplete beta function");
  return boost::math::ibeta(a, b, x, Patient{});
}

}  // namespace ulpfuzz
