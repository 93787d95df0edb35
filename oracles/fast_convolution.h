// Whether a convolution by FFT or by Winograd's method explains an element that is outside its bound.
#pragma once

#include "oracles/reference_values.h"
#include "tolerance/fast_convolution.h"

namespace ulpfuzz {

// An object serves one output of a test case, on one target.
class FastConvolution {
 public:
  FastConvolution(const TestCase& test, const Output& output, ReferenceValues& reference,
                  const Profile& profile);

  [[nodiscard]] bool explains(const Verdict& verdict) const;

 private:
  // The extra error is 0 if the output is not a convolution's, or if the target has no such method.
  Extended error_ = 0;
  // A transform spreads a NaN, an infinity or an overflow over its whole tile.
  bool may_spread_ = false;
};

}  // namespace ulpfuzz
