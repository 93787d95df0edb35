// The real functions that share one implementation for both number types.
// `Library::basic(function, x)` supplies the functions that the type's own math library has.
#pragma once

#include <boost/math/constants/constants.hpp>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/sin_pi.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <cmath>
#include <limits>

#include "core/spec/primitive.h"
#include "oracles/reference/special_functions.h"

namespace ulpfuzz {

template <class Real, class Library>
class RealFunctions {
 public:
  static Real of(Primitive function, const Real& x) {
    if (x != x) return x;
    switch (function) {
      case kSinPi:
        return is_infinite(x) ? nan() : boost::math::sin_pi(Real(Library::fmod(x, 2)), Quiet{});
      case kErfcx:
        return erfcx(x);
      case kErfinv:
        return x < 0 ? Real(-erfinv(-x)) : erfinv(x);
      case kNdtri:
        return ndtri(x);
      case kDigamma:
        return is_gamma_pole(x) ? nan() : Library::basic(kDigamma, x);
      case kTrigamma:
        return trigamma(x);
      case kI0:
      case kI0e:
        return bessel_i(0, x < 0 ? Real(-x) : x, function == kI0e);
      case kI1:
      case kI1e:
        return x < 0 ? Real(-bessel_i(1, -x, function == kI1e)) : bessel_i(1, x, function == kI1e);
      case kY0:
      case kY1:
      case kK0e:
      case kK1e:
      case kAiryAi:
      case kExpi:
        return Real(special_function(function, static_cast<Extended>(x)));
      default:
        return Library::basic(function, x);
    }
  }

 private:
  using enum Primitive;
  using Limits = std::numeric_limits<Real>;
  using Quiet = boost::math::policies::policy<
      boost::math::policies::overflow_error<boost::math::policies::ignore_error>>;

  static Real nan() { return Limits::quiet_NaN(); }
  static Real pi() { return boost::math::constants::pi<Real>(); }
  static bool is_infinite(const Real& x) { return x == Limits::infinity() || x == -Limits::infinity(); }
  static bool is_gamma_pole(const Real& x) { return x <= 0 && (is_infinite(x) || Library::fmod(x, 1) == 0); }

  // Sums an asymptotic series from 1 until its terms stop mattering. `ratio(k)` takes term k-1 to term k.
  template <class Ratio>
  static Real asymptotic(Ratio ratio) {
    constexpr int kMostTerms = 150;
    Real sum = 1;
    Real term = 1;
    for (int k = 1; k < kMostTerms && term * term > Limits::epsilon() * Limits::epsilon() / 16; ++k) {
      term *= ratio(k);
      sum += term;
    }
    return sum;
  }

  // From 13 on, the series' smallest term is about exp(-169): below either type's precision.
  static Real erfcx(const Real& x) {
    if (x >= 13)
      return asymptotic([&](int k) { return Real((1 - 2 * k) / (2 * x * x)); }) /
             (x * Library::basic(kSqrt, pi()));
    if (x < -200) return Limits::infinity();
    // The square of the head is exact, so exp does not magnify a rounding.
    const Real tail = Library::fmod(x, Real(0x1p-16L));
    const Real head = x - tail;
    return Library::basic(kExp, head * head) * Library::basic(kExp, tail * (head + x)) *
           Library::basic(kErfc, x);
  }

  static Real erfinv(const Real& x) {
    if (x >= 1) return x == 1 ? Limits::infinity() : nan();
    return x == 0 ? x : boost::math::erf_inv(x, Quiet{});
  }

  static Real ndtri(const Real& p) {
    if (p < 0 || p > 1) return nan();
    if (p == 0 || p == 1) return p == 0 ? Real(-Limits::infinity()) : Limits::infinity();
    return -boost::math::constants::root_two<Real>() * boost::math::erfc_inv(Real(2 * p), Quiet{});
  }

  static Real trigamma(const Real& x) {
    if (is_infinite(x)) return x > 0 ? Real(0) : nan();
    if (is_gamma_pole(x)) return Limits::infinity();
    if (x > 0) return boost::math::trigamma(x, Quiet{});
    const Real ratio = pi() / of(kSinPi, x);
    return ratio * ratio - trigamma(1 - x);
  }

  // For x >= 0. From 80 on, the series' smallest term is about exp(-160).
  static Real bessel_i(int order, const Real& x, bool scaled) {
    if (is_infinite(x)) return scaled ? Real(0) : x;
    if (x < 80)
      return boost::math::cyl_bessel_i(order, x, Quiet{}) * (scaled ? Library::basic(kExp, -x) : Real(1));
    const Real series = asymptotic(
        [&](int k) { return Real(((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k * x)); });
    return series / Library::basic(kSqrt, 2 * pi() * x) * (scaled ? Real(1) : Library::basic(kExp, x));
  }
};

}  // namespace ulpfuzz
