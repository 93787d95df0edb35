#include <boost/math/special_functions/digamma.hpp>

#include "oracles/reference/complex_functions.h"
#include "oracles/reference/real_functions.h"
#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

using enum Primitive;

struct CLibrary {
  static Extended fmod(Extended a, Extended b) { return std::fmod(a, b); }

  static Extended basic(Primitive function, Extended x) {
    int sign = 0;
    // clang-format off
    switch (function) {
      case kExp: return std::exp(x);
      case kExp2: return std::exp2(x);
      case kExpm1: return std::expm1(x);
      case kLog: return std::log(x);
      case kLog2: return std::log2(x);
      case kLog10: return std::log10(x);
      case kLog1p: return std::log1p(x);
      case kSqrt: return std::sqrt(x);
      case kSin: return std::sin(x);
      case kCos: return std::cos(x);
      case kTan: return std::tan(x);
      case kAsin: return std::asin(x);
      case kAcos: return std::acos(x);
      case kAtan: return std::atan(x);
      case kSinh: return std::sinh(x);
      case kCosh: return std::cosh(x);
      case kTanh: return std::tanh(x);
      case kAsinh: return std::asinh(x);
      case kAcosh: return std::acosh(x);
      case kAtanh: return std::atanh(x);
      case kErf: return std::erf(x);
      case kErfc: return std::erfc(x);
      case kJ0: return ::j0l(x);
      case kJ1: return ::j1l(x);
      case kLgamma: return ::lgammal_r(x, &sign);
      case kDigamma: return std::isinf(x) ? x : boost::math::digamma(x);
      default: std::abort();
    }
    // clang-format on
  }
};

}  // namespace

template <class Real>
Real real_function(Primitive function, const Real& x) {
  return RealFunctions<Real, CLibrary>::of(function, x);
}

template <class Real>
std::pair<Real, Real> complex_function(Primitive function, const Real& re, const Real& im) {
  return ComplexFunctions<Real, std::complex<Real>>::of(function, re, im);
}

template <class Real>
Real binary_function(Primitive function, const Real& a, const Real& b) {
  if (function == kPow) return std::pow(a, b);
  if (function == kAtan2) return std::atan2(a, b);
  return function == kHypot ? std::hypot(a, b) : std::fmod(a, b);
}

template Extended real_function(Primitive, const Extended&);
template std::pair<Extended, Extended> complex_function(Primitive, const Extended&, const Extended&);
template Extended binary_function(Primitive, const Extended&, const Extended&);

}  // namespace ulpfuzz
