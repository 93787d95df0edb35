#include "oracles/tiles/step.h"

#include "oracles/reference/evaluate.h"
#include "oracles/reference/step_arithmetic.h"
#include "oracles/tiles/vectors.h"

namespace ulpfuzz::tiles {
namespace {

using enum Primitive;

// This many take about 300 MB.
constexpr std::int64_t kMostElementsOfScalarStep = std::int64_t{1} << 22;
// Every format has at least these values.
constexpr Format kNarrowestFormat{{.min_subnormal = 1}};

Tile contiguous_copy(const Tile& x) {
  Tile copy = new_tile(x.shape, x.is_exact());
  paste(x, copy);
  copy.traits = x.traits;
  return copy;
}

Tile concatenated(const Step& step) {
  Tile result = new_tile(step.node.shape, std::ranges::all_of(step.operands, &Tile::is_exact));
  result.traits = step.traits();
  Box box = whole_box(step.node.shape);
  for (const Tile& part : step.operands) {
    box.shape = part.shape;
    paste(part, result.part(box));
    box.start[step.node.attribute(0)] += part.shape[step.node.attribute(0)];
  }
  return result;
}

// The index must be exact. One that is out of range selects NaN.
Tile gathered(const Step& step) {
  const std::int64_t axis = step.node.attribute(0);
  const Tile& x = step.operands[0];
  const Tile& index = step.operands[1];
  Strides lanes = x.strides;
  const std::int64_t stride = std::exchange(lanes[axis], 0);
  Tile result = new_tile(index.shape, x.is_exact());
  result.traits = x.traits;
  std::int64_t next = 0;
  walk<2>(index.shape, {&lanes, &index.strides}, {x.offset, index.offset}, [&](const auto& at) {
    const double which = index.values[at[1]];
    const bool is_inside = which >= 0 && which < static_cast<double>(x.shape[axis]);
    const std::int64_t from = is_inside ? at[0] + static_cast<std::int64_t>(which) * stride : 0;
    result.values[next] = is_inside ? x.values[from] : kUnknown;
    if (!x.is_exact()) {
      result.bounds[next] = is_inside ? x.bounds[from] : 0;
      result.variances[next] = is_inside ? x.variances[from] : 0;
    }
    ++next;
  });
  return result;
}

// `error_of` gives an element's error from its bound and its variance.
template <class ErrorOf>
Array<Extended> step_on_arrays(const Step& step, const Profile& profile, ErrorOf error_of) {
  Budget budget(std::numeric_limits<std::int64_t>::max(), kMostElementsOfScalarStep);
  std::vector<Array<Extended>> arrays;
  for (const Tile& operand : step.operands) {
    const Shape shape = varying_shape(std::array{View(operand)});
    const Array<Extended> array = budget.reserve<Extended>(shape);
    walk(shape, operand.strides, operand.offset, [&](std::int64_t at) {
      const double error = operand.is_exact() ? 0 : error_of(operand.bounds[at], operand.variances[at]);
      array.storage->push_back({operand.values[at], 0, both(std::isnan(error) ? kInfinity : error),
                                static_cast<Flags>(operand.traits.is_rounded ? kRounded : 0)});
    });
    arrays.push_back(array.broadcast(operand.shape));
  }
  return evaluate_step(step.graph, step.node, arrays, profile, budget);
}

// Serves the primitives that have no loop of their own. The variance comes from the step's bound on an
// interval of six standard deviations, which holds a jump or a kink if a sound implementation can meet one.
Tile by_scalar_steps(const Step& step) {
  constexpr Flags kUnknownFlags = kPastRange | kIndeterminate | kPole;
  constexpr double kRadius = 6;
  constexpr double kDeviationsInBound = 3;
  const Profile& profile = step.model.profile;
  const Array<Extended> bounded =
      step_on_arrays(step, profile, [](double bound, double /*variance*/) { return bound; });
  Profile sloppy = profile;
  if (step.storage() != nullptr && step.model.baseline.accumulates_in_storage)
    sloppy.narrow_accumulator = step.storage()->dtype;
  const Array<Extended> usual = sloppy == profile && std::ranges::all_of(step.operands, &Tile::is_exact)
                                    ? bounded
                                    : step_on_arrays(step, sloppy, [](double /*bound*/, double variance) {
                                        return kRadius * std::sqrt(variance);
                                      });
  Tile result = new_tile(varying_shape(std::array{View(bounded), View(usual)}), false);
  Traits traits = step.traits();
  traits.is_whole = true;
  bool is_exact = true;
  std::int64_t next = 0;
  walk_together<Extended, 2>(result.shape, {bounded, usual}, [&](const auto& at) {
    const Bounded<Extended>& element = bounded[at[0]];
    const bool is_known = (element.flags & kUnknownFlags) == 0;
    const auto value = static_cast<double>(element.re);
    const double deviation = static_cast<double>(usual[at[1]].error.tight) / kDeviationsInBound;
    if (step.node.kind <= Kind::kInteger && std::fabs(value) >= 0x1p53) throw TooCostly{};
    result.values[next] = value;
    result.bounds[next] = is_known ? step.model.of(element.error) : kUnknown;
    result.variances[next] = (usual[at[1]].flags & kUnknownFlags) == 0 ? deviation * deviation : kUnknown;
    is_exact = is_exact && result.bounds[next] == 0 && result.variances[next] == 0;
    traits.is_whole = traits.is_whole && std::fabs(value) < 0x1p53 && value == std::rint(value);
    traits.is_rounded = traits.is_rounded || (element.flags & kRounded) != 0;
    ++next;
  });
  traits.is_whole = traits.is_whole && is_exact;
  if (step.node.primitive != kSort && step.node.primitive != kCummax) traits.format = nullptr;
  if (is_exact) {
    result.bounds = result.variances = nullptr;
  } else if (traits.format == nullptr && step.storage() != nullptr && traits.is_rounded) {
    Rounding stored;
    stored.store_in(*(traits.format = step.storage()));
    for_each_run(next,
                 [&](std::int64_t first, int count) { round_off(stored, count, results_at(result, first)); });
  }
  result.traits = traits;
  return result.broadcast(step.node.shape);
}

Tile counted(const Node& node) {
  Tile tile = new_tile(node.shape, true);
  for (std::int64_t i = 0; i < node.shape[0]; ++i) tile.values[i] = static_cast<double>(node.constant + i);
  tile.traits.is_whole = true;
  return tile;
}

// A constant that every format holds, such as 0 or infinity, does not make a tile need rounding.
Tile constant(const Step& step) {
  Tile tile = by_scalar_steps(step);
  const Extended value = step.node.constant;
  if (step.node.primitive == kConstant && (value == 0 || !std::isfinite(value)))
    tile.traits.format = &kNarrowestFormat;
  return tile;
}

std::optional<Tile> by_loops(const Step& step) {
  switch (step.node.primitive) {
    case kIota:
      return counted(step.node);
    case kConstant:
    case kPi:
      return constant(step);
    case kConcat:
      return concatenated(step);
    case kGather:
      return step.operands[1].is_exact() ? std::optional(gathered(step)) : std::nullopt;
    case kScatterAdd:
      return step.operands[1].is_exact() ? std::optional(scattered(step)) : std::nullopt;
    case kSum:
      return summed(step);
    case kAmax:
      return maximum_along(step);
    case kCumsum:
      return running_sum(step);
    case kDot:
    case kDotOnto:
      return sum_of_products(step);
    case kCast:
    case kStoredAs:
    case kHandedOn:
      if (is_quantized(static_cast<DType>(step.node.attribute(0)))) return std::nullopt;
      if (is_inexact(static_cast<DType>(step.node.attribute(0)))) return converted(step);
      // A comparison gives zeros and ones already.
      if (step.graph[step.node.operands[0]].kind == Kind::kBool) return step.operands[0];
      return std::nullopt;
    default:
      if (std::optional<Tile> result = elementwise(step)) return result;
      return library_function(step);
  }
}

}  // namespace

Traits Step::traits() const {
  Traits all = operands.empty() ? Traits{} : operands.front().traits;
  for (const Tile& operand : operands) all.merge(operand.traits);
  return all;
}

StepArithmetic Step::baseline_arithmetic() const {
  if (!node.is_narrow || !is_narrow(node.precision) || model.baseline.accumulates_in_storage)
    return precision_of(node, model.profile);
  Node wide = node;
  wide.is_narrow = false;
  return precision_of(wide, model.profile);
}

const Format* Step::storage() const {
  if (node.kind != Kind::kReal || !traits().is_from_narrow) return nullptr;
  // Even an unfused softmax subtracts its maximum in the accumulator.
  if (node.primitive == kSub) {
    const Node* shift = &graph[node.operands[1]];
    while (is_view(shift->primitive) || shift->primitive == kReshape || shift->primitive == kDetached ||
           shift->primitive == kStoredAs || shift->primitive == kHandedOn)
      shift = &graph[shift->operands[0]];
    if (shift->primitive == kAmax) return nullptr;
  }
  return model.baseline.storage;
}

bool Step::holds_integers(double size) const {
  if (node.kind <= Kind::kInteger && size >= 0x1p53) throw TooCostly{};
  return size * precision_of(node, model.profile).accumulator.unit_roundoff <= 1;
}

void Rounding::store_in(const Format& format) {
  variance_of_power += rounding_variance(format);
  least_variance += static_cast<double>(format.min_subnormal * format.min_subnormal) / 12;
}

Rounding rounding_of(const Step& step, int count) {
  const StepArithmetic precision = precision_of(step.node, step.model.profile);
  const Format& accumulator = step.baseline_arithmetic().accumulator;
  Rounding rounding{.relative = step.model.of(precision.roundings(count, 1)),
                    .least = step.model.of(precision.underflow()),
                    .variance_of_power = count * rounding_variance(accumulator),
                    .max = static_cast<double>(precision.accumulator.max)};
  if (const Format* storage = step.storage()) rounding.store_in(*storage);
  return rounding;
}

// A function's errors are spread over its tight bound, which is taken for three standard deviations.
Rounding rounding_of_function(const Step& step) {
  const StepArithmetic precision = precision_of(step.node, step.model.profile);
  const StepArithmetic usual = step.baseline_arithmetic();
  const auto deviation =
      static_cast<double>(usual.function_ulps.tight * 2 * usual.accumulator.unit_roundoff / 3);
  Rounding rounding = rounding_of(step, 0);
  rounding.of_power = step.model.of(precision.function_ulps * (2 * precision.accumulator.unit_roundoff));
  rounding.variance_of_power += deviation * deviation;
  return rounding;
}

ULPFUZZ_FOR_EACH_WIDTH bool round_off(const Rounding& rounding, int count, Results results) {
  const Rounding own = rounding;
  // A mask at the most negative number stays there when a score is added to it.
  const double max = own.max * (1 + 0x1p-8);
  std::int64_t overflows = 0;
#pragma omp simd reduction(| : overflows)
  for (int i = 0; i < count; ++i) {
    const double size = std::fabs(results.values[i]);
    const double power = leading_power(size);
    const double bound = results.bounds[i] + own.relative * size + own.of_power * power + own.least;
    const double variance = results.variances[i] + own.variance_of_power * power * power + own.least_variance;
    const bool is_infinite = size == kEndless;
    const bool is_past = (size > max) & !is_infinite;
    const bool is_exact =
        (results.bounds[i] == 0) & (size <= own.most_exact) & ((size + 0x1p52) - 0x1p52 == size);
    results.bounds[i] = is_infinite | is_exact ? 0 : bound;
    results.variances[i] = is_infinite ? 0 : is_past ? size * size : variance;
    overflows |= is_past ? 1 : 0;
  }
  return overflows != 0;
}

void set_rounded(Tile& tile, const Step& step, bool may_overflow) {
  tile.traits = step.traits();
  tile.traits.format = step.storage() != nullptr ? step.storage() : &step.baseline_arithmetic().accumulator;
  tile.traits.is_rounded = true;
  tile.traits.is_whole = false;
  tile.traits.may_overflow = tile.traits.may_overflow || may_overflow;
}

void set_whole(Tile& tile, const Step& step) {
  tile.bounds = tile.variances = nullptr;
  tile.traits = step.traits();
  tile.traits.format = nullptr;
  tile.traits.is_rounded = true;
}

Tile compute(const Step& step) {
  const Node& node = step.node;
  if (is_view(node.primitive)) return step.operands[0].seen_as(viewed(node, step.operands[0]));
  if (node.primitive == kReshape) {
    const Tile& x = step.operands[0];
    const std::optional<View> view = reshaped_view(x, node.shape);
    return view ? x.seen_as(*view) : contiguous_copy(x).seen_as(contiguous_view(node.shape));
  }
  const auto is_empty = [](const Tile& each) { return element_count(each.shape) == 0; };
  std::optional<Tile> result = std::ranges::any_of(step.operands, is_empty) ? std::nullopt : by_loops(step);
  return result ? std::move(*result) : by_scalar_steps(step);
}

}  // namespace ulpfuzz::tiles
