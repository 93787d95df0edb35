#include "oracles/tiles/vectors.h"

#include "oracles/reference/step_arithmetic.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {
namespace {

using enum Primitive;

struct Element {
  double value;
  double bound;
  double variance;
};

// An operand whose standard deviation is over a quarter of its size may reach a pole at zero.
[[gnu::always_inline]] inline double away_from_zero(Element x, double variance) {
  return 16 * x.variance > x.value * x.value ? kEndless : variance;
}

// Sound code may scale the operands before it adds them, which rounds each at its own size.
[[gnu::always_inline]] inline Element sum(Element a, Element b, double rounding) {
  return {a.value + b.value, a.bound + b.bound,
          a.variance + b.variance + rounding * (a.value * a.value + b.value * b.value)};
}

// The factors' errors are taken to be independent, unless `correlation` is 2, as in a square.
[[gnu::always_inline]] inline Element product(Element a, Element b, double correlation) {
  return {a.value * b.value, std::fabs(a.value) * b.bound + (std::fabs(b.value) + b.bound) * a.bound,
          correlation * (a.value * a.value * b.variance + (b.value * b.value + b.variance) * a.variance)};
}

[[gnu::always_inline]] inline Element quotient(Element a, Element b) {
  const double value = a.value / b.value;
  const double room = std::fabs(b.value) - b.bound;
  const double bound = (a.bound + std::fabs(value) * b.bound) / room;
  const double variance = (a.variance + value * value * b.variance) / (b.value * b.value);
  return {value, room > 0 ? bound : kEndless, away_from_zero(b, variance)};
}

[[gnu::always_inline]] inline bool may_cross(Element a, Element b) {
  const double apart = a.value - b.value;
  return !(apart * apart >= 36 * (a.variance + b.variance)) & (a.variance + b.variance != 0);
}

[[gnu::always_inline]] inline Element larger_of(Element a, Element b) {
  const double value = wider(a.value, b.value);
  const double reach = wider(a.bound - (value - a.value), b.bound - (value - b.value));
  const double own = a.value > b.value ? a.variance : b.variance;
  return {value, reach, may_cross(a, b) ? wider(a.variance, b.variance) : own};
}

[[gnu::always_inline]] inline Element comparison(bool holds, Element a, Element b) {
  const double reach = a.bound + b.bound;
  const bool may_flip = !(std::fabs(a.value - b.value) > reach) & (reach != 0);
  return {holds ? 1.0 : 0.0, may_flip ? 1.0 : 0.0, may_cross(a, b) ? 0.25 : 0.0};
}

// Returns `chosen`, with errors that also admit `other`.
[[gnu::always_inline]] inline Element covering(Element chosen, Element other) {
  const double apart = chosen.value == other.value ? 0 : std::fabs(chosen.value - other.value);
  return {chosen.value, wider(chosen.bound, other.bound + apart),
          wider(chosen.variance, other.variance + apart * apart)};
}

[[gnu::always_inline]] inline Element selected(Element condition, Element a, Element b) {
  const bool holds = condition.value != 0;
  const Element chosen{holds ? a.value : b.value, holds ? a.bound : b.bound, holds ? a.variance : b.variance};
  const Element both = covering(
      chosen, {holds ? b.value : a.value, holds ? b.bound : a.bound, holds ? b.variance : a.variance});
  return {chosen.value, condition.bound == 0 ? chosen.bound : both.bound,
          condition.variance == 0 ? chosen.variance : both.variance};
}

[[gnu::always_inline]] inline Element square_root(Element x) {
  constexpr double kTiny = std::numeric_limits<double>::min();
  const double value = std::sqrt(x.value);
  return {value, x.bound / (value + std::sqrt(greater(x.value - x.bound, 0)) + kTiny),
          x.variance / (4 * x.value + std::sqrt(x.variance) + kTiny)};
}

// libmvec goes element by element outside the range of normal numbers.
[[gnu::always_inline]] inline double exponential(double x) {
  const double value = std::exp(lesser(greater(x, -708), 710));
  return x < -708 ? 0 : value;
}

[[gnu::always_inline]] inline Element logarithm(Element x) {
  const double room = x.value - x.bound;
  return {std::log(x.value), room > 0 ? x.bound / room : kEndless,
          away_from_zero(x, x.variance / (x.value * x.value))};
}

// `rule` takes an element of each of three operands.
template <class Rule>
[[gnu::always_inline]] inline void map_run(int count, const Run* operands, Results results, Rule rule) {
  const Run a = operands[0];
  const Run b = operands[1];
  const Run c = operands[2];
#pragma GCC ivdep
  for (int i = 0; i < count; ++i) {
    const Element made = rule(Element{a.values[i], a.bounds[i], a.variances[i]},
                              Element{b.values[i], b.bounds[i], b.variances[i]},
                              Element{c.values[i], c.bounds[i], c.variances[i]});
    results.values[i] = made.value;
    results.bounds[i] = made.bound;
    results.variances[i] = made.variance;
  }
}

// A small error in the exponent is that relative error in the result. A large one needs its interval's end.
ULPFUZZ_FOR_EACH_WIDTH void exponentials(double rounding, int count, Run x, Results y) {
  std::int64_t has_large = 0;
#pragma omp simd reduction(| : has_large)
  for (int i = 0; i < count; ++i) {
    const double value = exponential(x.values[i]);
    // An exponential in base 2 rounds its argument first.
    const double size = lesser(std::fabs(x.values[i]), 700);
    y.values[i] = value;
    y.bounds[i] = value * x.bounds[i] * (1 + x.bounds[i]);
    y.variances[i] = value * value * (x.variances[i] + 2 * rounding * size * size);
    const bool is_masked =
        x.values[i] + x.bounds[i] < -708 && 64 * x.variances[i] < x.values[i] * x.values[i];
    has_large |= (x.bounds[i] <= 1 && x.variances[i] <= 0.25) || is_masked ? 0 : 1;
    if (is_masked) y.bounds[i] = 0;
  }
  for (int i = 0; i < count && has_large != 0; ++i) {
    if (!(x.bounds[i] <= 1)) y.bounds[i] = exponential(x.values[i] + x.bounds[i]);
    const double reach =
        exponential(x.values[i] + lesser(4 * std::sqrt(x.variances[i]), greater(-x.values[i] / 2, 8)));
    if (!(x.variances[i] <= 0.25)) y.variances[i] = reach * reach / 4;
  }
}

// The numbers that a primitive's rule needs for its bound and for its variance, if it needs any.
struct Constants {
  double variance = 0;
  double bound = 0;
};

ULPFUZZ_FOR_EACH_WIDTH void apply(Primitive primitive, Constants constant, int count, const Run* operands,
                                  Results results) {
#define ULPFUZZ_RULE(name, ...)                                                                        \
  case name:                                                                                           \
    return map_run(                                                                                    \
        count, operands, results,                                                                      \
        [constant]([[maybe_unused]] Element a, [[maybe_unused]] Element b, [[maybe_unused]] Element c) \
            __attribute__((always_inline))                                                             \
                ->Element {                                                                            \
                  static_cast<void>(constant);                                                         \
                  return __VA_ARGS__;                                                                  \
                })
  switch (primitive) {
    ULPFUZZ_RULE(kNeg, {-a.value, a.bound, a.variance});
    ULPFUZZ_RULE(kAbs, {std::fabs(a.value), a.bound, a.variance});
    // A maximum that is detached is a shift, whose error cancels.
    ULPFUZZ_RULE(kDetached, {a.value, a.bound, 0});
    ULPFUZZ_RULE(kAdd, sum(a, b, constant.variance));
    ULPFUZZ_RULE(kSub, sum(a, {-b.value, b.bound, b.variance}, constant.variance));
    ULPFUZZ_RULE(kMul, product(a, b, constant.variance));
    ULPFUZZ_RULE(kDiv, quotient(a, b));
    ULPFUZZ_RULE(kSqrt, square_root(a));
    ULPFUZZ_RULE(kLog, logarithm(a));
    ULPFUZZ_RULE(kMaximum, larger_of(a, b));
    ULPFUZZ_RULE(kLess, comparison(a.value < b.value, a, b));
    ULPFUZZ_RULE(kEqual, comparison(a.value == b.value, a, b));
    ULPFUZZ_RULE(kBitAnd, {a.value * b.value, wider(a.bound, b.bound), wider(a.variance, b.variance)});
    ULPFUZZ_RULE(kBitOr, {greater(a.value, b.value), wider(a.bound, b.bound), wider(a.variance, b.variance)});
    ULPFUZZ_RULE(kWhere, selected(a, b, c));
    ULPFUZZ_RULE(kEither, covering(a, b));
    ULPFUZZ_RULE(kSlack, {a.value, a.bound + constant.bound * std::fabs(b.value),
                          a.variance + constant.variance * b.value * b.value});
    ULPFUZZ_RULE(kUnspecifiedWhere, {a.value, b.value == 0 && b.bound == 0 ? a.bound : kUnknown,
                                     b.value == 0 && b.bound == 0 ? a.variance : kUnknown});
    default:
      return exponentials(constant.variance, count, operands[0], results);
  }
#undef ULPFUZZ_RULE
}

// How a primitive's result is rounded.
struct Rule {
  Constants constant;
  // An exact primitive has none.
  std::optional<Rounding> rounding;
  // The result is exact if the operands are.
  bool keeps_exact = !rounding;
};

// Whether an operation on exact integers is exact.
bool stays_whole(const Step& step) {
  if (!step.traits().is_whole) return false;
  const double a = largest_size(step.operands[0]);
  const double b = largest_size(step.operands[1]);
  return step.holds_integers(step.node.primitive == kMul ? a * b : a + b);
}

Rounding rounding_of_arithmetic(const Step& step) {
  Rounding rounding = rounding_of(step, 1);
  rounding.most_exact = 1 / rounding.relative;
  return rounding;
}

std::optional<Rule> rule_of(const Step& step) {
  const Node& node = step.node;
  const double variance = rounding_variance(step.baseline_arithmetic().accumulator);
  switch (node.primitive) {
    case kAdd:
    case kSub:
      return stays_whole(step) ? Rule{} : Rule{{variance}, rounding_of_arithmetic(step)};
    case kMul:
      if (stays_whole(step)) return Rule{};
      return Rule{{node.operands[0].index == node.operands[1].index ? 2.0 : 1.0},
                  rounding_of_arithmetic(step)};
    case kDiv:
      return Rule{{}, rounding_of(step, 2)};
    case kExp:
    case kLog:
    case kSqrt:
      return Rule{{variance}, rounding_of_function(step)};
    case kSlack: {
      const StepArithmetic precision = precision_of(node, step.model.profile);
      const Format& usual =
          step.storage() != nullptr ? *step.storage() : step.baseline_arithmetic().accumulator;
      // The tight allowance is taken for two standard deviations.
      const auto deviation =
          static_cast<double>(precision.profile.backward_units.tight * usual.unit_roundoff / 2);
      return Rule{{deviation * deviation,
                   step.model.of(precision.profile.backward_units * precision.roundings(1, 1))},
                  {},
                  false};
    }
    case kEither:
    case kUnspecifiedWhere:
      return Rule{{}, {}, false};
    case kBitAnd:
    case kBitOr:
      return node.kind == Kind::kBool ? std::optional(Rule{}) : std::nullopt;
    case kNeg:
    case kAbs:
    case kDetached:
    case kMaximum:
    case kLess:
    case kEqual:
    case kWhere:
      return Rule{};
    default:
      return std::nullopt;
  }
}

Traits traits_of_exact(const Step& step, bool is_exact) {
  const Primitive primitive = step.node.primitive;
  Traits traits = step.traits();
  if (primitive == kLess || primitive == kEqual)
    return {.is_whole = is_exact, .may_overflow = traits.may_overflow};
  if (primitive == kWhere || primitive == kSlack || primitive == kUnspecifiedWhere) {
    Traits chosen = step.operands[primitive == kWhere ? 1 : 0].traits;
    if (primitive == kWhere) chosen.merge(step.operands[2].traits);
    traits.format = chosen.format;
  }
  const bool is_arithmetic = primitive == kAdd || primitive == kSub || primitive == kMul;
  if (is_arithmetic) traits.format = nullptr;
  traits.is_rounded = traits.is_rounded || is_arithmetic || primitive == kSlack;
  traits.is_whole = traits.is_whole && is_exact;
  return traits;
}

}  // namespace

std::optional<Tile> elementwise(const Step& step) {
  const Primitive primitive = step.node.primitive;
  const bool is_shift = primitive == kDetached && step.graph[step.node.operands[0]].primitive == kAmax;
  if (primitive == kReal || primitive == kConj || (primitive == kDetached && !is_shift))
    return step.operands[0];
  const std::optional<Rule> rule = rule_of(step);
  if (!rule) return std::nullopt;
  std::vector<Tile> operands;
  for (const Tile& each : step.operands) operands.push_back(each.broadcast(step.node.shape));
  const bool is_exact = rule->keeps_exact && std::ranges::all_of(operands, &Tile::is_exact);
  Tile result = new_tile(varying_shape(operands), is_exact);
  std::vector<Reader> readers;
  readers.reserve(operands.size());
  for (Tile& each : operands) {
    each.shape = result.shape;
    readers.emplace_back(each);
  }
  bool may_overflow = false;
  double unused[2][kRun];
  for_each_run(element_count(result.shape), [&](std::int64_t first, int count) {
    Run runs[3];
    for (std::size_t i = 0; i < 3; ++i) runs[i] = i < readers.size() ? readers[i].next(count) : runs[0];
    const Results results =
        is_exact ? Results{&result.values[first], unused[0], unused[1]} : results_at(result, first);
    apply(primitive, rule->constant, count, runs, results);
    if (rule->rounding) may_overflow = round_off(*rule->rounding, count, results) || may_overflow;
  });
  if (rule->rounding) {
    set_rounded(result, step, may_overflow);
  } else {
    result.traits = traits_of_exact(step, is_exact);
  }
  return result.broadcast(step.node.shape);
}

}  // namespace ulpfuzz::tiles
