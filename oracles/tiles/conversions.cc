// The steps that put a value into a float format: `cast`, `rounded` and `handed_on`.
#include "oracles/tiles/vectors.h"

#include "oracles/tiles/step.h"
#include "tolerance/fast_convolution.h"

namespace ulpfuzz::tiles {
namespace {

// A library may or may not convert an operand before it computes, so the errors admit both.
ULPFUZZ_FOR_EACH_WIDTH void admit_conversion(const Format& format, int count, Results x) {
  const double scale = 1.5 * std::ldexp(1.0, 53 - format.digits);
  const auto min_normal = static_cast<double>(format.min_normal);
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const double moved = std::fabs(rounded_by(x.values[i], scale, min_normal) - x.values[i]);
    x.bounds[i] = wider(x.bounds[i], moved * (1 + 0x1p-10));
  }
}

// The bound of a later call must allow for the norm-wise error of a fast convolution.
double fast_convolution_error(const Step& step, DType dtype) {
  const Profile& profile = step.model.profile;
  if (step.node.primitive != Primitive::kHandedOn || !profile.has_fast_convolutions ||
      !step.graph.is_convolved(step.node.operands[0]))
    return 0;
  const Tile& x = step.operands[0];
  ResultExtent extent;
  walk(x.shape, x.strides, x.offset, [&](std::int64_t at) { extent.take({x.values[at]}); });
  return static_cast<double>(extent.fast_convolution_error(dtype, profile));
}

}  // namespace

Tile converted(const Step& step) {
  // The norm-wise bound is about this many standard deviations.
  constexpr double kDeviationsInNormBound = 10;
  const Primitive primitive = step.node.primitive;
  const DType dtype = step.model.profile.held_as(static_cast<DType>(step.node.attribute(0)));
  const Format& format = format_of(dtype);
  Tile x = step.operands[0];
  x.traits.is_from_narrow = x.traits.is_from_narrow || is_narrow(dtype);
  const bool is_held = x.traits.fits(format) || format.digits >= 53 ||
                       (x.traits.is_whole && largest_size(x) * format.unit_roundoff <= 1);
  if (is_held && (primitive == Primitive::kCast ? x.is_exact() || !is_narrow(dtype) : !x.traits.is_rounded)) {
    if (!x.traits.fits(format)) x.traits.format = &format;
    return x;
  }
  const double ulps = primitive == Primitive::kCast       ? 0
                      : primitive == Primitive::kStoredAs ? 0.5
                                                          : step.model.of(step.model.profile.output_ulps);
  const double norm_wise = fast_convolution_error(step, dtype);
  Rounding rounding{.of_power = ulps * 2 * static_cast<double>(format.unit_roundoff),
                    .least = ulps * static_cast<double>(format.min_subnormal) + norm_wise,
                    .least_variance = std::pow(norm_wise / kDeviationsInNormBound, 2),
                    .max = static_cast<double>(format.max)};
  // A kernel's baseline has already stored the steps that it may. An accepted formula adds none.
  const bool is_accepted_only = primitive == Primitive::kStoredAs && step.storage() == &format &&
                                !step.model.baseline.accumulates_in_storage;
  if (!is_held && !is_accepted_only) rounding.store_in(format);
  const Shape shape = std::exchange(x.shape, varying_shape(std::array{View(x)}));
  Tile result = new_tile(x.shape, false);
  result.traits = x.traits;
  Reader reader(x);
  for_each_run(element_count(result.shape), [&](std::int64_t first, int count) {
    const Run run = reader.next(count);
    const Results results = results_at(result, first);
    std::copy_n(run.values, count, results.values);
    std::copy_n(run.bounds, count, results.bounds);
    std::copy_n(run.variances, count, results.variances);
    if (primitive == Primitive::kCast) admit_conversion(format, count, results);
    if (round_off(rounding, count, results)) result.traits.may_overflow = true;
  });
  if (!x.traits.fits(format)) result.traits.format = &format;
  result.traits.is_rounded = true;
  result.traits.is_whole = false;
  return result.broadcast(shape);
}

}  // namespace ulpfuzz::tiles
