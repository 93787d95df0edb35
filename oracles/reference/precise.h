// The multiprecision number. Slow to compile: include it only where it is instantiated.
#pragma once

#include <boost/multiprecision/mpfr.hpp>

namespace ulpfuzz {

// The precision is part of the type, so that no global setting affects it.
inline constexpr unsigned kPreciseDigits = 60;

// Uses MPFR, because cpp_bin_float loses every digit of sin(1e300).
using Precise = boost::multiprecision::number<boost::multiprecision::mpfr_float_backend<kPreciseDigits>,
                                              boost::multiprecision::et_off>;

}  // namespace ulpfuzz
