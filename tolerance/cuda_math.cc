#include "tolerance/cuda_math.h"

#include <array>

namespace ulpfuzz {
namespace {

struct Row {
  std::string_view function;
  Extended in_float;
  Extended in_double;
};

// From the CUDA C++ Programming Guide 13.0, "Mathematical Functions": ULPs from the correctly rounded result.
// Functions stated at 2 or less in both types are left out.
constexpr std::array<Row, 17> kStated = {{
    {"acosh", 4, 3},
    {"asinh", 3, 3},
    {"atan2", 3, 2},
    {"atanh", 3, 2},
    {"erfc", 4, 5},
    {"erfcx", 4, 4},
    {"erfinv", 2, 5},
    {"hypot", 3, 2},
    {"i0", 6, 6},
    {"i1", 6, 6},
    {"j0", 9, 7},
    {"j1", 9, 7},
    {"lgamma", 6, 4},
    {"ndtri", 5, 8},
    {"pow", 4, 2},
    {"sinh", 3, 2},
    {"tan", 4, 2},
}};

}  // namespace

Error cuda_function_ulps(std::string_view function, const Format& accumulator, Error usual) {
  for (const Row& row : kStated) {
    if (row.function != function) continue;
    const Extended stated = 0.5L + (accumulator.digits > 24 ? row.in_double : row.in_float);
    // NVIDIA's figures come from testing and are not guaranteed, so up to twice as much is only suspect.
    return larger(usual, {stated, 2 * stated});
  }
  return usual;
}

Error cuda_bessel_error(Extended x, const Format& accumulator) {
  if (!std::isfinite(x) || std::fabs(x) < 8) return {};
  return {0, accumulator.digits > 24 ? 5e-12L : 2.2e-6L};
}

// The guide's figure holds outside an interval, and the error is "larger inside". There the reflection
// lgamma(x) = log(pi / |x sin(pi x)|) - lgamma(-x) cancels, so the figure is applied to the term lgamma(-x).
Error cuda_lgamma_error(Extended x, const Format& accumulator) {
  const bool is_double = accumulator.digits > 24;
  const bool is_inside = x >= (is_double ? -23.0001L : -10.001L) && x <= (is_double ? -2.2637L : -2.264L);
  if (!is_inside) return {};
  const Extended term = std::log(std::tgamma(-x));
  return {0, cuda_function_ulps("lgamma", accumulator, {}).hard * ulp(accumulator, term)};
}

}  // namespace ulpfuzz
