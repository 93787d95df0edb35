// The complex functions, written once over std::complex and Boost's MPC type.
#pragma once

#include <cmath>
#include <complex>
#include <cstdlib>
#include <utility>

#include "oracles/reference/functions.h"

namespace ulpfuzz {

template <class Real, class Complex>
class ComplexFunctions {
 public:
  static std::pair<Real, Real> of(Primitive function, const Real& x, const Real& y) {
    if (function == kExpm1) return expm1_of(x, y);
    if (function == kLog1p) return log1p_of(x, y);
    if (function == kLog2 || function == kLog10) {
      const Real scale = real_function<Real>(kLog, function == kLog2 ? 2 : 10);
      const auto [re, im] = of(kLog, x, y);
      return {re / scale, im / scale};
    }
    // Past 10,000 the smaller part underflows in every format, and MPC would be very slow to compute it.
    const bool is_finite = std::isfinite(static_cast<long double>(x + y));
    if (function == kTanh && is_finite && (x > 1e4 || x < -1e4)) return {Real(x > 0 ? 1 : -1), Real(0)};
    if (function == kTan && is_finite && (y > 1e4 || y < -1e4)) return {Real(0), Real(y > 0 ? 1 : -1)};
    const Complex value = by_name(function, Complex(x, y));
    return {value.real(), value.imag()};
  }

 private:
  using enum Primitive;

  static std::pair<Real, Real> expm1_of(const Real& x, const Real& y) {
    const Real half_sine = real_function<Real>(kSin, y / 2);
    return {real_function(kExpm1, x) * real_function(kCos, y) - 2 * half_sine * half_sine,
            y == 0 ? y : Real(real_function(kExp, x) * real_function(kSin, y))};
  }

  static std::pair<Real, Real> log1p_of(const Real& x, const Real& y) {
    if (4 * (x * x + y * y) > 1) return of(kLog, 1 + x, y);
    return {real_function<Real>(kLog1p, x * (2 + x) + y * y) / 2, binary_function<Real>(kAtan2, y, 1 + x)};
  }

  static Complex by_name(Primitive function, const Complex& z) {
    // clang-format off
    switch (function) {
      case kExp: return exp(z);
      case kLog: return log(z);
      case kSqrt: return sqrt(z);
      case kSin: return sin(z);
      case kCos: return cos(z);
      case kTan: return tan(z);
      case kAsin: return asin(z);
      case kAcos: return acos(z);
      case kAtan: return atan(z);
      case kSinh: return sinh(z);
      case kCosh: return cosh(z);
      case kTanh: return tanh(z);
      case kAsinh: return asinh(z);
      case kAcosh: return acosh(z);
      case kAtanh: return atanh(z);
      default: std::abort();
    }
    // clang-format on
  }
};

}  // namespace ulpfuzz
