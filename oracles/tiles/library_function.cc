// The common functions of the C library, which are several times faster in double than as scalar steps.
#include "oracles/tiles/step.h"
#include "oracles/tiles/vectors.h"

namespace ulpfuzz::tiles {
namespace {

// The second argument is a power's exponent.
using Function = double (*)(double, double);

Function function_of(Primitive primitive) {
  using enum Primitive;
  // clang-format off
  switch (primitive) {
    case kExp2: return [](double x, double) { return std::exp2(x); };
    case kExpm1: return [](double x, double) { return std::expm1(x); };
    case kLog1p: return [](double x, double) { return std::log1p(x); };
    case kLog2: return [](double x, double) { return std::log2(x); };
    case kSin: return [](double x, double) { return std::sin(x); };
    case kCos: return [](double x, double) { return std::cos(x); };
    case kAtan: return [](double x, double) { return std::atan(x); };
    case kSinh: return [](double x, double) { return std::sinh(x); };
    case kCosh: return [](double x, double) { return std::cosh(x); };
    case kAsinh: return [](double x, double) { return std::asinh(x); };
    case kTanh: return [](double x, double) { return std::tanh(x); };
    case kErf: return [](double x, double) { return std::erf(x); };
    case kErfc: return [](double x, double) { return std::erfc(x); };
    case kPow: return [](double x, double y) { return y == 2 ? x * x : std::pow(x, y); };
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

bool is_library_function(Primitive primitive) { return function_of(primitive) != nullptr; }

// The slope comes from a step of one standard deviation. A bound of many such steps needs both of its ends.
std::optional<Tile> library_function(const Step& step) {
  const Primitive primitive = step.node.primitive;
  const Function function = function_of(primitive);
  if (function == nullptr || (primitive == Primitive::kPow && !step.operands[1].is_exact()))
    return std::nullopt;
  const auto reach = [&](double x, double y, double radius, double value) {
    if (!(radius < 0.25) && (primitive == Primitive::kSin || primitive == Primitive::kCos)) return 2.0;
    return wider(std::fabs(function(x + radius, y) - value), std::fabs(function(x - radius, y) - value));
  };
  Reader first_operand(step.operands.front().broadcast(step.node.shape));
  Reader last_operand(step.operands.back().broadcast(step.node.shape));
  const Rounding rounding = rounding_of_function(step);
  Tile result = new_tile(step.node.shape, false);
  bool may_overflow = false;
  for_each_run(element_count(result.shape), [&](std::int64_t first, int count) {
    const Run a = first_operand.next(count);
    const Run b = last_operand.next(count);
    const Results y = results_at(result, first);
    for (int i = 0; i < count; ++i) {
      const double x = a.values[i];
      const double value = y.values[i] = function(x, b.values[i]);
      y.bounds[i] = y.variances[i] = 0;
      if (a.bounds[i] == 0 && a.variances[i] == 0) continue;
      const double small = 0x1p-10 * std::min(std::fabs(x), 1.0);
      const double pace = std::max(std::sqrt(a.variances[i]), 0x1p-26 * std::min(std::fabs(x), 1e6) + 1e-300);
      const double slope = (pace < small ? std::fabs(function(x + pace, b.values[i]) - value)
                                         : reach(x, b.values[i], 2 * pace, value) / 2) /
                           pace;
      y.variances[i] = slope * slope * a.variances[i];
      y.bounds[i] = a.bounds[i] < small ? slope * a.bounds[i] : reach(x, b.values[i], a.bounds[i], value);
    }
    may_overflow = round_off(rounding, count, y) || may_overflow;
  });
  set_rounded(result, step, may_overflow);
  return result;
}

}  // namespace ulpfuzz::tiles
