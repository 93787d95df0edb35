// The norm-wise bound of a convolution by FFT or by Winograd's method. Both mix every element of a tile into
// every other, so an element's error follows the size of the whole result and not its own terms.
#pragma once

#include "tolerance/matrix_unit.h"

namespace ulpfuzz {

// The extent of a convolution's true result, over its finite elements.
class ResultExtent {
 public:
  void take(Number element) {
    if (!is_finite(element)) return;
    largest_ = std::max(largest_, magnitude(element));
    low_ = {std::min(low_.re, element.re), std::min(low_.im, element.im)};
    high_ = {std::max(high_.re, element.re), std::max(high_.im, element.im)};
  }

  // What each element may err by, beyond its bound as a sum of products. The result's own size sets it, and
  // not the operands', so that zeros, a constant or the negated result are outside it whatever cancels.
  [[nodiscard]] Wide fast_convolution_error(DType dtype, const Profile& profile) const {
    if (!profile.has_fast_convolutions || !is_inexact(dtype) || largest_ == 0) return 0;
    const Precision precision{.profile = profile,
                              .accumulator = format_of(profile.accumulator_of(dtype)),
                              .dtype = dtype,
                              .routine = Routine::kConvolution};
    // The transformed tiles may be stored in half precision, or multiplied in TF32.
    const Format& tiles = precision.multiplies_in_tf32() ? kTf32 : format_of(dtype);
    const Wide range = std::max(high_.re - low_.re, high_.im - low_.im);
    return std::max(kRoundings * precision.accumulator.unit_roundoff * largest_,
                    std::min(kRoundings * tiles.unit_roundoff * largest_, kMostOfRange * range));
  }

 private:
  // Winograd's F(4x4, 3x3) errs by up to a hundred roundings of the largest element, and larger tiles by
  // more.
  static constexpr Wide kRoundings = 1024;
  // In a narrow format so many roundings would admit anything. A constant errs by half of the range.
  static constexpr Wide kMostOfRange = 1.0L / 64;

  Wide largest_ = 0;
  Number low_{kInfinity, kInfinity};
  Number high_{-kInfinity, -kInfinity};
};

}  // namespace ulpfuzz
