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

  // The error allowed in each element, beyond its bound as a sum of products. It scales with the result and
  // not with the operands, so zeros, a constant or the negated result still fail, however much cancels.
  [[nodiscard]] Extended fast_convolution_error(DType dtype, const Profile& profile) const {
    if (!profile.has_fast_convolutions || !is_inexact(dtype) || largest_ == 0) return 0;
    const StepArithmetic precision{.profile = profile,
                                   .accumulator = format_of(profile.accumulator_of(dtype)),
                                   .dtype = dtype,
                                   .routine = Routine::kConvolution};
    // The transformed tiles may be stored in half precision, or multiplied in TF32.
    const Format& tiles = precision.multiplies_in_tf32() ? kTf32 : format_of(dtype);
    const Extended range = std::max(high_.re - low_.re, high_.im - low_.im);
    return std::max(kRoundings * precision.accumulator.unit_roundoff * largest_,
                    std::min(kRoundings * tiles.unit_roundoff * largest_, kMostOfRange * range));
  }

 private:
  // Winograd's F(4x4, 3x3) errs by up to a hundred roundings of the largest element, and larger tiles by
  // more.
  static constexpr Extended kRoundings = 1024;
  // Caps the error in narrow formats, where kRoundings would admit anything. A constant result errs by at
  // least half of the range, so it still fails.
  static constexpr Extended kMostOfRange = 1.0L / 64;

  Extended largest_ = 0;
  Number low_{kInfinity, kInfinity};
  Number high_{-kInfinity, -kInfinity};
};

}  // namespace ulpfuzz
